package revision

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/manifest"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
)

// ErrUnreadable marks a revision whose referenced objects are missing, changed or out of bounds.
var ErrUnreadable = errors.New("cannot read the revision's objects")

// Store reads and writes revisions together with their object-data Secrets.
type Store struct {
	// Client may read revisions from a cache, but must read Secrets from the API server.
	Client client.Client
	// Namespace is the only one whose Secrets a revision may refer to.
	Namespace string
}

// Create stores rev with the given phases, and returns once the client's cache shows it. Claim must follow.
func (s Store) Create(ctx context.Context, rev *ocv1.ClusterExtensionRevision, phases []types.Phase) error {
	secrets, err := pack(rev, phases, s.Namespace)
	if err != nil {
		return err
	}
	writer := client.WithFieldOwner(s.Client, ocv1.RevisionFieldManager)
	for _, secret := range secrets {
		// The extension owns it until the revision exists, so a crash in between strands nothing.
		secret.OwnerReferences = rev.OwnerReferences
		if err := writer.Create(ctx, secret.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("storing the objects of revision %s: %w", rev.Name, err)
		}
	}
	if err := writer.Create(ctx, rev); err != nil {
		return fmt.Errorf("creating revision %s: %w", rev.Name, err)
	}
	return s.Await(ctx, rev.Name, func(*ocv1.ClusterExtensionRevision) bool { return true })
}

// secretsOf returns the names of the Secrets that Create stored for rev.
func secretsOf(rev *ocv1.ClusterExtensionRevision) sets.Set[string] {
	names := sets.New[string]()
	for _, phase := range rev.Spec.Phases {
		for _, entry := range phase.Objects {
			if entry.Ref != nil && strings.HasPrefix(entry.Ref.Name, rev.Name+"-") {
				names.Insert(entry.Ref.Name)
			}
		}
	}
	return names
}

func (s Store) secretMetadata(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	return secret, s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, secret)
}

func ownedBy(rev *ocv1.ClusterExtensionRevision) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(rev, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionRevisionKind))}
}

// Restore stores again those of rev's Secrets that are gone, as far as the phases have their content.
// A Secret's name is its hash, so other phases restore nothing.
func (s Store) Restore(ctx context.Context, rev *ocv1.ClusterExtensionRevision, phases []types.Phase) error {
	gone := sets.New[string]()
	for name := range secretsOf(rev) {
		if _, err := s.secretMetadata(ctx, name); apierrors.IsNotFound(err) {
			gone.Insert(name)
		} else if err != nil {
			return err
		}
	}
	if len(gone) == 0 {
		return nil
	}
	secrets, err := pack(&ocv1.ClusterExtensionRevision{ObjectMeta: rev.ObjectMeta}, phases, s.Namespace)
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		if !gone.Has(secret.Name) {
			continue
		}
		secret.OwnerReferences = ownedBy(rev)
		if err := s.Client.Create(ctx, secret, client.FieldOwner(ocv1.RevisionFieldManager)); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("restoring the objects of revision %s: %w", rev.Name, err)
		}
	}
	return nil
}

// Claim makes rev the owner of the Secrets that Create stored for it, unless it is already.
func (s Store) Claim(ctx context.Context, rev *ocv1.ClusterExtensionRevision) error {
	for name := range secretsOf(rev) {
		secret, err := s.secretMetadata(ctx, name)
		if err == nil && !metav1.IsControlledBy(secret, rev) {
			patch := client.MergeFrom(secret.DeepCopy())
			secret.OwnerReferences = ownedBy(rev)
			err = s.Client.Patch(ctx, secret, patch, client.FieldOwner(ocv1.RevisionFieldManager))
		}
		if err != nil {
			return fmt.Errorf("handing Secret %s to its revision: %w", name, err)
		}
	}
	return nil
}

// Await waits until the client's cache has caught up with a write to the named revision.
func (s Store) Await(ctx context.Context, name string, shows func(*ocv1.ClusterExtensionRevision) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		var cached ocv1.ClusterExtensionRevision
		err := s.Client.Get(ctx, client.ObjectKey{Name: name}, &cached)
		return err == nil && shows(&cached), client.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("waiting to see revision %s: %w", name, err)
	}
	return nil
}

// Load returns the phases of rev, with the objects that it refers to.
func (s Store) Load(ctx context.Context, rev *ocv1.ClusterExtensionRevision) ([]types.Phase, error) {
	secrets := map[string]*corev1.Secret{}
	phases := make([]types.Phase, len(rev.Spec.Phases))
	for i, phase := range rev.Spec.Phases {
		phases[i].Name = phase.Name
		for _, entry := range phase.Objects {
			data, err := s.read(ctx, entry, secrets)
			if err != nil {
				return nil, err
			}
			obj, err := manifest.Decode(data)
			if err != nil {
				return nil, fmt.Errorf("%w: phase %s: %w", ErrUnreadable, phase.Name, err)
			}
			phases[i].Objects = append(phases[i].Objects, types.Object{Unstructured: obj, CollisionProtection: entry.CollisionProtection})
		}
	}
	return phases, nil
}

func (s Store) read(ctx context.Context, entry ocv1.ClusterExtensionRevisionObject, secrets map[string]*corev1.Secret) ([]byte, error) {
	ref := entry.Ref
	if ref == nil {
		return entry.Object.MarshalJSON()
	}
	if s.Namespace == "" || (ref.Namespace != "" && ref.Namespace != s.Namespace) {
		return nil, fmt.Errorf("%w: Secret %s/%s is outside the operator's namespace", ErrUnreadable, ref.Namespace, ref.Name)
	}
	if secrets[ref.Name] == nil {
		secret := &corev1.Secret{}
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: ref.Name}, secret); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("%w: Secret %s/%s is missing", ErrUnreadable, s.Namespace, ref.Name)
		} else if err != nil {
			return nil, err
		}
		secrets[ref.Name] = secret
	}
	data, err := unpack(secrets[ref.Name], ref.Key)
	if err != nil {
		return nil, fmt.Errorf("%w: Secret %s/%s: %w", ErrUnreadable, s.Namespace, ref.Name, err)
	}
	return data, nil
}
