package delivery_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/delivery"
)

// pages has one event on each page. The token of the third expires.
type pages struct {
	client.Reader
	count int
}

func (p pages) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	token := (&client.ListOptions{}).ApplyOptions(options).Continue
	if token == "2" {
		expiry := apierrors.NewResourceExpired("too old")
		expiry.ErrStatus.Continue = "02"
		return expiry
	}
	at, _ := strconv.Atoi(token)
	page := into.(*corev1.EventList)
	page.Items = []corev1.Event{{
		ObjectMeta:     metav1.ObjectMeta{Name: compliance.EventName("p", epoch.Add(time.Duration(at)*time.Second))},
		InvolvedObject: corev1.ObjectReference{APIVersion: policyv1.GroupVersion.String(), Kind: policyv1.Kind},
		Reason:         compliance.Reason("edge", "t"),
	}}
	if at+1 < p.count {
		page.Continue = strconv.Itoa(at + 1)
	}
	return nil
}

func TestALongReplayIsSpreadOverPassesAndMissesNothing(t *testing.T) {
	feed := newFeed()
	feed.Cluster, feed.Window = pages{count: 8}, 1
	feed.track(policyWith("uid", "t"))
	newest := []compliance.Report{{EventName: "newest", Message: "bad", Time: epoch.Add(time.Hour)}}
	require.NoError(t, feed.Offer(t.Context(), policyKey, []compliance.History{{Template: "t", Reports: newest}}, map[string][]compliance.Report{"t": newest}))
	assert.Len(t, feed.take(), 1, "an offer lists nothing")
	require.ErrorIs(t, feed.Replay(t.Context(), policyKey), delivery.ErrUnfinished)
	require.NoError(t, feed.Replay(t.Context(), policyKey))
	assert.Len(t, feed.take(), 8)
}
