// Package bundle reads registry+v1 bundles.
package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/quintet-operators/quintet/extensions/internal/manifest"
)

const (
	manifestsDir         = "manifests"
	annotationsFile      = "metadata/annotations.yaml"
	propertiesFile       = "metadata/properties.yaml"
	propertiesAnnotation = "olm.properties"
)

var installedPart = regexp.MustCompile(`(?i)^spec\.(install|webhook)`)

// Bundle is one version of an operator.
type Bundle struct {
	Package string
	CSV     *v1alpha1.ClusterServiceVersion
	CRDs    []*apiextensionsv1.CustomResourceDefinition
	// Others are the remaining manifests, as shipped.
	Others []*unstructured.Unstructured

	shippedCSV []byte
}

// Load reads the bundle at the top of fsys.
func Load(fsys fs.FS) (*Bundle, error) {
	var metadata struct {
		Annotations struct {
			Package string `json:"operators.operatorframework.io.bundle.package.v1"`
		} `json:"annotations"`
	}
	if err := readMetadata(fsys, annotationsFile, &metadata); err != nil {
		return nil, fmt.Errorf("not a registry+v1 bundle: %w", err)
	}
	b := &Bundle{Package: metadata.Annotations.Package}

	entries, err := fs.ReadDir(fsys, manifestsDir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(manifestsDir, entry.Name())
		if entry.IsDir() {
			return nil, fmt.Errorf("%s: subdirectories are not allowed", name)
		}
		if err := b.readManifests(fsys, name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if b.CSV == nil {
		return nil, errors.New("the bundle has no ClusterServiceVersion")
	}
	return b, b.addProperties(fsys)
}

func (b *Bundle) readManifests(fsys fs.FS, name string) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	objects, err := manifest.Objects(file)
	for _, obj := range objects {
		if err := b.add(obj); err != nil {
			return fmt.Errorf("%s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return err
}

func (b *Bundle) add(obj *unstructured.Unstructured) error {
	switch obj.GetKind() {
	case v1alpha1.ClusterServiceVersionKind:
		if b.CSV != nil {
			return fmt.Errorf("the bundle already has the ClusterServiceVersion %s", b.CSV.Name)
		}
		// Unlike the converter, the JSON decoder names the field that has a wrong type.
		data, err := obj.MarshalJSON()
		if err != nil {
			return err
		}
		b.shippedCSV = data
		return json.Unmarshal(data, &b.CSV)
	case "CustomResourceDefinition":
		if version := obj.GetAPIVersion(); version != apiextensionsv1.SchemeGroupVersion.String() {
			return fmt.Errorf("Kubernetes no longer serves %s", version) //nolint:staticcheck // A proper name.
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		b.CRDs = append(b.CRDs, crd)
		return runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, crd)
	}
	b.Others = append(b.Others, obj)
	return nil
}

// UnknownFields returns the paths of the CSV's unknown fields, in the parts that become objects. They are no error:
// they may be those of a later Kubernetes.
func (b *Bundle) UnknownFields() (paths []string) {
	unknown, _ := strictjson.UnmarshalStrict(b.shippedCSV, &v1alpha1.ClusterServiceVersion{}, strictjson.DisallowUnknownFields)
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok && installedPart.MatchString(field.FieldPath()) {
			paths = append(paths, field.FieldPath())
		}
	}
	return paths
}

type property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// addProperties appends the properties file, if there is one, to the CSV's own.
func (b *Bundle) addProperties(fsys fs.FS) error {
	var file struct {
		Properties []property `json:"properties"`
	}
	if err := readMetadata(fsys, propertiesFile, &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(file.Properties) == 0 {
		return nil
	}
	var own []property
	if text := b.CSV.Annotations[propertiesAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &own); err != nil {
			return fmt.Errorf("the ClusterServiceVersion's annotation %s: %w", propertiesAnnotation, err)
		}
	}
	all, err := json.Marshal(append(own, file.Properties...))
	metav1.SetMetaDataAnnotation(&b.CSV.ObjectMeta, propertiesAnnotation, string(all))
	return err
}

func readMetadata[T any](fsys fs.FS, name string, into *T) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for document, err := range manifest.Documents(file) {
		if err == nil {
			err = json.Unmarshal(document, into)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
