package test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	bootstrapv1 "github.com/quintet-operators/quintet/k3s-controlplane/api/bootstrap/v1beta2"
	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/controllers"
	"github.com/quintet-operators/quintet/shared/testbed"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// onePass runs the public reconcilers once, as the chart's account, beside the installed ones.
// All that they read goes through alter. Their writes are returned, and not sent.
func (e edge) onePass(t require.TestingT, alter func(runtime.Object) error) (writes string, _ error) {
	config, err := e.management.ConfigFor(e.ctx, "k3s-controlplane-system", "k3s-controlplane")
	require.NoError(t, err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return next.RoundTrip(req)
			}
			body, _ := io.ReadAll(req.Body)
			writes += strings.Join([]string{req.Method, req.URL.Path, string(body), "\n"}, " ")
			return nil, errors.New("held back")
		})
	})
	plain, err := client.NewWithWatch(config, client.Options{Scheme: e.Scheme()})
	require.NoError(t, err)
	c := interceptor.NewClient(plain, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, options ...client.GetOption) error {
			if err := c.Get(ctx, key, o, options...); err != nil {
				return err
			}
			return alter(o)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			return errors.Join(c.List(ctx, list, options...), alter(list))
		},
	})
	named := func(name string) ctrl.Request {
		return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: e.namespace, Name: name}}
	}
	_, err = (&controllers.KThreesControlPlaneReconciler{Client: c}).Reconcile(e.ctx, named("edge"))
	_, hookErr := (&controllers.MachineReconciler{Client: c}).Reconcile(e.ctx, named(e.servers(t)[0].Name))
	return writes, errors.Join(err, hookErr)
}

func (e edge) rests(t *testing.T) {
	testbed.Eventually(t, func(c *assert.CollectT) {
		writes, err := e.onePass(c, func(runtime.Object) error { return nil })
		assert.NoError(c, err)
		assert.Empty(c, writes)
	})
}

func (e edge) withholdsAVerdict(t *testing.T) {
	for _, failure := range []error{nil, errors.New("unreadable")} {
		writes, _ := e.onePass(t, func(read runtime.Object) error {
			switch read := read.(type) {
			case *clusterv1.MachineList:
				read.Items[0].Status.Conditions = nil
			case *bootstrapv1.KThreesConfig:
				return failure
			}
			return nil
		})
		assert.Equal(t, failure == nil, strings.Contains(writes, `"reason":"UpToDate","status":"True","type":"UpToDate"`), writes)
	}
}

func (e edge) looksAgain(t *testing.T) {
	for _, vanishes := range []bool{false, true} {
		testbed.Eventually(t, func(c *assert.CollectT) {
			lists := 0
			writes, _ := e.onePass(c, func(read runtime.Object) error {
				switch read := read.(type) {
				case *controlplanev1.KThreesControlPlane:
					read.Spec.Replicas = new(int32(2))
				case *clusterv1.MachineList:
					if lists++; vanishes && lists > 1 {
						read.Items = nil
					}
				}
				return nil
			})
			assert.Equal(c, !vanishes, strings.Contains(writes, "POST "), writes)
		})
	}
}
