package revision

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/machinery"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
)

const (
	// maxStoredBytes is the most JSON that one revision or Secret holds, safely below the API server's limit.
	maxStoredBytes = 900 << 10
	maxObjectBytes = 10 << 20
)

var gzipMagic = []byte{0x1f, 0x8b}

// pack puts the phases into rev. If they are too large for it, rev refers to the returned Secrets instead.
// A bundle's own Secrets are always stored that way, since more people may read revisions than Secrets.
func pack(rev *ocv1.ClusterExtensionRevision, phases []types.Phase, namespace string) ([]*corev1.Secret, error) {
	type entry struct {
		*ocv1.ClusterExtensionRevisionObject
		id machinery.ObjectID
	}
	var entries []entry
	var total int
	rev.Spec.Phases = make([]ocv1.ClusterExtensionRevisionPhase, len(phases))
	for i, phase := range phases {
		stored := make([]ocv1.ClusterExtensionRevisionObject, len(phase.Objects))
		rev.Spec.Phases[i] = ocv1.ClusterExtensionRevisionPhase{Name: phase.Name, Objects: stored}
		for j, obj := range phase.Objects {
			data, err := json.Marshal(obj.Object)
			if err != nil {
				return nil, err
			}
			stored[j] = ocv1.ClusterExtensionRevisionObject{Object: &runtime.RawExtension{Raw: data}, CollisionProtection: obj.CollisionProtection}
			entries, total = append(entries, entry{&stored[j], machinery.IDOf(obj.Unstructured)}), total+len(data)
		}
	}

	var bins []*bin
	for _, e := range entries {
		if total <= maxStoredBytes && e.id.GVK != corev1.SchemeGroupVersion.WithKind("Secret") {
			continue
		}
		value, err := compress(e.Object.Raw)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.id, err)
		}
		if len(bins) == 0 || bins[len(bins)-1].size+len(value) > maxStoredBytes {
			bins = append(bins, &bin{data: map[string][]byte{}})
		}
		e.Object, e.Ref = nil, bins[len(bins)-1].add(value)
	}
	secrets := make([]*corev1.Secret, len(bins))
	for i, b := range bins {
		secrets[i] = b.seal(rev, namespace)
	}
	return secrets, nil
}

// bin collects the values of one Secret, whose name is known only when it is full.
type bin struct {
	data map[string][]byte
	size int
	refs []*ocv1.ObjectSourceRef
}

func (b *bin) add(value []byte) *ocv1.ObjectSourceRef {
	ref := &ocv1.ObjectSourceRef{Key: keyOf(value)}
	b.data[ref.Key], b.size, b.refs = value, b.size+len(value), append(b.refs, ref)
	return ref
}

func (b *bin) seal(rev *ocv1.ClusterExtensionRevision, namespace string) *corev1.Secret {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(b.data)) {
		hash.Write([]byte(key))
		hash.Write(b.data[key])
	}
	name := rev.Name + "-" + hex.EncodeToString(hash.Sum(nil)[:8])
	for _, ref := range b.refs {
		ref.Namespace, ref.Name = namespace, name
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
			ocv1.RevisionNameLabel: strings.TrimRight(rev.Name[:min(len(rev.Name), validation.LabelValueMaxLength)], "-."),
			ocv1.OwnerNameLabel:    rev.Labels[ocv1.OwnerNameLabel],
		}},
		Type:      ocv1.ObjectDataSecretType,
		Immutable: new(true),
		Data:      b.data,
	}
}

func keyOf(value []byte) string {
	sum := sha256.Sum256(value)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func compress(data []byte) ([]byte, error) {
	if len(data) <= maxStoredBytes {
		return data, nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(data)
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	if len(data) > maxObjectBytes || packed.Len() > maxStoredBytes {
		return nil, fmt.Errorf("over the limit of %d MiB, or %d KiB gzipped, for one object", maxObjectBytes>>20, maxStoredBytes>>10)
	}
	return packed.Bytes(), nil
}

// unpack returns the JSON that a Secret holds under key, if the Secret can be trusted not to have changed.
func unpack(secret *corev1.Secret, key string) ([]byte, error) {
	value, ok := secret.Data[key]
	switch {
	case secret.Type != ocv1.ObjectDataSecretType:
		return nil, fmt.Errorf("it is not of type %s", ocv1.ObjectDataSecretType)
	case secret.Immutable == nil || !*secret.Immutable:
		return nil, errors.New("it is not immutable")
	case !ok || keyOf(value) != key:
		return nil, fmt.Errorf("it has no value whose SHA-256 is %s", key)
	case !bytes.HasPrefix(value, gzipMagic):
		return value, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(value))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxObjectBytes+1))
	if len(data) > maxObjectBytes {
		return nil, fmt.Errorf("a value is over the limit of %d MiB for one object", maxObjectBytes>>20)
	}
	return data, err
}
