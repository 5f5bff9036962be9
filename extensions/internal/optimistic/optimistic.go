// Package optimistic locks a write to the version of the object that was read.
package optimistic

import "sigs.k8s.io/controller-runtime/pkg/client"

// Patch sends the changes made to obj from now on, provided that no one else has changed it.
func Patch(obj client.Object) client.Patch {
	return client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
}
