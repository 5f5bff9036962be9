package rollout

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

// rememberedRenderings bounds their memory. Forgetting one costs a rendering.
const rememberedRenderings = 10_000

// digest fingerprints all that a rendering and its annotations depend on.
type digest [sha256.Size]byte

func digestOf(content fs.FS, ext *ocv1.ClusterExtension, labels, annotations map[string]string) (digest, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(struct {
		UID                 types.UID
		Request             string
		Config              *ocv1.ClusterExtensionConfig
		Labels, Annotations map[string]string
	}{ext.UID, revision.SourceDigest(ext), ext.Spec.Config, labels, annotations})
	if err != nil {
		return digest{}, err
	}
	err = fs.WalkDir(content, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := content.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		size, err := io.Copy(hash, file)
		fmt.Fprintf(hash, "%q %d", name, size)
		return err
	})
	return digest(hash.Sum(nil)), err
}

// renderings remembers which input gave which revision. Most passes over an extension are about something else,
// and reading a large bundle takes a hundred times as long as hashing it.
type renderings struct {
	once       sync.Once
	byRevision *lru.Cache
}

func (r *renderings) cache() *lru.Cache {
	r.once.Do(func() { r.byRevision = lru.New(rememberedRenderings) })
	return r.byRevision
}

func (r *renderings) remember(input digest, rev *ocv1.ClusterExtensionRevision) {
	r.cache().Add(rev.UID, input)
}

func (r *renderings) gave(input digest, rev *ocv1.ClusterExtensionRevision) bool {
	known, ok := r.cache().Get(rev.UID)
	return ok && known == input
}
