// Package preview works out what the operator would do with a ClusterExtension, and writes nothing.
package preview

import (
	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

// Plan is what applying one extension would do.
type Plan struct {
	Extension string `json:"extension"`
	// Proceeds is false if the change would be refused, or would wait for someone.
	Proceeds  bool                 `json:"proceeds"`
	Installed *ocv1.BundleMetadata `json:"installed,omitempty"`
	// Arriving is the bundle of a first rollout that has not finished. Its objects count as present.
	Arriving *ocv1.BundleMetadata `json:"arriving,omitempty"`
	// Path is the bundles that would be rolled out, in order.
	Path []ocv1.BundleMetadata `json:"path"`
	// Pending says what would be held back at the end of the path.
	Pending      string            `json:"pending,omitempty"`
	Dependencies []ocv1.Dependency `json:"dependencies,omitempty"`
	// Changes and GainedPermissions compare the present objects with those at the end of the path.
	Changes           []Change `json:"changes"`
	GainedPermissions []string `json:"gainedPermissions,omitempty"`
	// The rest stands in the way, at any point of the path or in a dependency.
	CRDFindings   []string `json:"crdFindings,omitempty"`
	MissingRights []string `json:"missingRights,omitempty"`
	Obstacles     []string `json:"obstacles,omitempty"`
}

// Change is what would happen to one object.
type Change struct {
	// Action is create, update or delete.
	Action string `json:"action"`
	Object string `json:"object"`
	// Diff is that of an update, in unified form.
	Diff string `json:"diff,omitempty"`
}
