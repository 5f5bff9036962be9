package delivery

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

var clusterClaims = schema.GroupVersionResource{Group: "cluster.open-cluster-management.io", Version: "v1alpha1", Resource: "clusterclaims"}

// identity is who the managed cluster is to the history server. It is for one goroutine.
type identity struct {
	// Name is the cluster's namespace on the hub.
	Name    string
	Managed dynamic.Interface

	id       string
	lookedUp time.Time
}

// Get returns the cluster's name and ID. While it claims no ID, the claim is looked for once a minute.
func (i *identity) Get(ctx context.Context) complianceevents.Cluster {
	if i.id == "" && time.Since(i.lookedUp) > time.Minute {
		// An event keeps its ID for good, so a passing failure is worth a wait. A lasting one must not stop delivery.
		_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: firstRetry, Factor: 2, Steps: 5}, i.lookUp)
		i.lookedUp = time.Now()
	}
	return complianceevents.Cluster{Name: i.Name, ClusterID: cmp.Or(i.id, unknown)}
}

// lookUp says whether the cluster has given a definite answer.
func (i *identity) lookUp(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	claim, err := i.Managed.Resource(clusterClaims).Get(ctx, "id.k8s.io", metav1.GetOptions{})
	if err == nil {
		i.id, _, _ = unstructured.NestedString(claim.Object, "spec", "value")
	}
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
}
