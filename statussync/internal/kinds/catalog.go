// Package kinds knows which kinds the managed cluster serves, and watches their objects: one watch for
// a kind in a namespace, however many policies refer to it.
package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/quintet-operators/quintet/statussync/internal/terse"
)

// Catalog is the kinds of a cluster, and a cache of the objects of those that have been asked for.
type Catalog struct {
	objects dynamic.Interface
	writer  *terse.Writer
	// run starts an informer that lasts as long as the catalog, or until it is stopped.
	run func(toolscache.SharedInformer) context.CancelFunc

	mu    sync.RWMutex
	kinds map[schema.GroupKind][]Kind
	// templates is replaced, and never changed.
	templates []Kind
	// undiscovered holds the APIs that have not answered yet, and why.
	undiscovered map[schema.GroupVersion]error
	watches      map[scope]*objectWatch
	subscribers  []func(Change)
}

// Change says that an object has changed or, if Name is empty, that its whole kind may have.
type Change struct {
	schema.GroupKind
	Name string
	// Policy is the value of the object's policy label.
	Policy string
}

// Open reads the cluster's kinds and keeps them current until the context ends.
func Open(ctx context.Context, config *rest.Config) (*Catalog, error) {
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	objects, objectsErr := dynamic.NewForConfigAndClient(config, connection)
	writer, writerErr := terse.New(config, connection)
	if err := errors.Join(objectsErr, writerErr); err != nil {
		return nil, err
	}
	writer.Strict = true
	c := &Catalog{objects: objects, writer: writer, watches: map[scope]*objectWatch{}}
	c.run = func(informer toolscache.SharedInformer) context.CancelFunc {
		running, stop := context.WithCancel(ctx)
		go informer.RunWithContext(running)
		return stop
	}
	if err := c.discover(ctx, config); err != nil {
		return nil, fmt.Errorf("discover the managed cluster's kinds: %w", err)
	}
	if err := c.followCRDs(ctx, config); err != nil {
		return nil, fmt.Errorf("read the managed cluster's CRDs: %w", err)
	}
	return c, nil
}

// Lookup returns a kind, or false if the cluster does not serve it.
func (c *Catalog) Lookup(gvk schema.GroupVersionKind) (Kind, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, kind := range c.kinds[gvk.GroupKind()] {
		if kind.Version == gvk.Version {
			return kind, true
		}
	}
	return Kind{}, false
}

// Templates returns one version of each kind that is allowed in templates. The caller must not change the list.
func (c *Catalog) Templates() []Kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.templates
}

// Subscribe has a function called, from any goroutine, with every later change.
func (c *Catalog) Subscribe(subscriber func(Change)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, subscriber)
}

func (c *Catalog) publish(change Change) {
	c.mu.RLock()
	subscribers := c.subscribers
	c.mu.RUnlock()
	for _, subscriber := range subscribers {
		subscriber(change)
	}
}

// followCRDs lists and watches, since a hub does not grant get on CRDs.
func (c *Catalog) followCRDs(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf // Schemas are slow to read as JSON.
	crds, err := apiextensionsclient.NewForConfig(config)
	if err != nil {
		return err
	}
	informer := toolscache.NewSharedInformer(
		toolscache.NewListWatchFromClient(crds.RESTClient(), "customresourcedefinitions", "", fields.Everything()),
		&apiextensionsv1.CustomResourceDefinition{}, 0)
	if err := informer.SetTransform(transform(trimCRD)); err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(onChange(func(crd *apiextensionsv1.CustomResourceDefinition, deleted bool) {
		var versions []Kind
		if !deleted {
			versions = fromCRD(crd)
		}
		c.define(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, crd.Spec.Names.Plural, versions)
	}))
	if err != nil {
		return err
	}
	c.run(informer)
	starting, cancel := context.WithTimeout(ctx, crdSyncTimeout)
	defer cancel()
	toolscache.WaitForCacheSync(starting.Done(), registration.HasSynced)
	return starting.Err()
}

// define sets the served versions of a kind, and stops the watches of any others.
func (c *Catalog) define(name schema.GroupKind, plural string, versions []Kind) {
	defer c.publish(Change{GroupKind: name})
	c.mu.Lock()
	defer c.mu.Unlock()
	if served := c.kinds[name]; len(versions) == 0 && len(served) > 0 && served[0].Plural != plural {
		return // This CRD only claims the kind of another.
	}
	c.kinds[name] = versions
	if len(versions) == 0 {
		delete(c.kinds, name)
	}
	c.templates = slices.DeleteFunc(slices.Clone(c.templates), func(k Kind) bool { return k.GroupKind() == name })
	if len(versions) > 0 && versions[0].Template {
		c.templates = append(c.templates, versions[0])
	}
	for where, watch := range c.watches {
		if where.kind.GroupKind() == name && !watch.suits(versions) {
			watch.stop()
			delete(c.watches, where)
		}
	}
}
