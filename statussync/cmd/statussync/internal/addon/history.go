package addon

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/cmd/statussync/internal/cafile"
	"github.com/quintet-operators/quintet/statussync/internal/delivery"
	"github.com/quintet-operators/quintet/statussync/internal/eventlog"
)

// addHistory posts to the history server what is put in the feed.
func addHistory(ctx context.Context, mgr manager.Manager, o *Options, hubConfig *rest.Config) (*delivery.Feed, error) {
	ca, err := cafile.Read(o.HistoryCAFile)
	if err != nil {
		return nil, fmt.Errorf("read --compliance-api-ca-file: %w", err)
	}
	server := complianceevents.Options{URL: o.HistoryURL, Hub: hubConfig, CA: ca}
	sender, err := delivery.NewSender(server, o.HubNamespace, mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	backlog := delivery.NewBacklog()
	feed := &delivery.Feed{Queue: backlog, Cluster: mgr.GetAPIReader(), Window: eventlog.Window}
	sweeper, err := delivery.NewSweeper(ctx, feed, mgr.GetAPIReader(), o.ClusterNamespace)
	if err != nil {
		return nil, err
	}
	return feed, errors.Join(backlog.Register(metrics.Registry), mgr.Add(sweeper), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		sender.Drain(ctx, backlog)
		return nil
	})))
}
