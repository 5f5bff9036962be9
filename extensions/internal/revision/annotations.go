package revision

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/quintet-operators/quintet/extensions/resolve"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

// OwnerLabels are those of an extension's revisions and objects.
func OwnerLabels(extension string) map[string]string {
	return map[string]string{ocv1.OwnerKindLabel: ocv1.ClusterExtensionKind, ocv1.OwnerNameLabel: extension}
}

// BundleAnnotations describe a revision's bundle.
func BundleAnnotations(bundle resolve.Result) map[string]string {
	annotations := map[string]string{
		ocv1.PackageNameAnnotation:     bundle.Package,
		ocv1.BundleReferenceAnnotation: bundle.Image,
		ocv1.BundleNameAnnotation:      bundle.Name,
		ocv1.BundleVersionAnnotation:   bundle.Version,
	}
	if len(bundle.Requires) > 0 {
		annotations[ocv1.RequiresAnnotation] = Encode(bundle.Requires)
	}
	return annotations
}

// SourceDigest fingerprints what an extension asks for, so that a changed request can supersede a stuck rollout.
// An approval is part of the request.
func SourceDigest(ext *ocv1.ClusterExtension) string {
	if policy := ext.Spec.Upgrade; policy.Approval == ocv1.UpgradeApprovalManual && policy.ApprovedVersion != "" {
		return digestOf([]string{Encode(ext.Spec.Source), policy.ApprovedVersion})
	}
	return digestOf(ext.Spec.Source)
}

// ConfigDigest fingerprints an extension's settings, and is empty without any.
func ConfigDigest(ext *ocv1.ClusterExtension) string {
	if ext.Spec.Config == nil {
		return ""
	}
	return digestOf(ext.Spec.Config)
}

func digestOf[T any](value T) string {
	sum := sha256.Sum256([]byte(Encode(value)))
	return hex.EncodeToString(sum[:8])
}

// Attempt is a change that did not roll out in time, and was undone.
type Attempt struct {
	ocv1.BundleMetadata
	Image string `json:"image"`
	// Generation is the extension's at that time.
	Generation int64 `json:"generation"`
	// Obstacle is what the rollout was waiting for.
	Obstacle string `json:"obstacle"`
}

// Undone returns the attempt that a revision with these annotations undoes, or nil.
func Undone(annotations map[string]string) *Attempt {
	return Decode[*Attempt](annotations[ocv1.RolledBackFromAnnotation])
}

// Repeats reports whether rolling out that bundle for ext would be the same attempt again. a may be nil.
func (a *Attempt) Repeats(ext *ocv1.ClusterExtension, bundle, image string) bool {
	return a != nil && a.Generation == ext.Generation && a.Name == bundle && a.Image == image
}

// Encode returns the text of an annotation that holds a value.
func Encode[T any](value T) string {
	data, _ := json.Marshal(value) // These values are plain, or came from JSON.
	return string(data)
}

// Decode is the reverse. An annotation that is absent or damaged gives the zero value.
func Decode[T any](text string) T {
	var value, zero T
	if json.Unmarshal([]byte(text), &value) != nil {
		return zero
	}
	return value
}

// BundleOf returns the bundle that a revision's annotations, or a Helm release's labels, name.
func BundleOf(annotations map[string]string) ocv1.BundleMetadata {
	return ocv1.BundleMetadata{Name: annotations[ocv1.BundleNameAnnotation], Version: annotations[ocv1.BundleVersionAnnotation]}
}
