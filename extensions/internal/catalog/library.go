package catalog

import (
	"context"
	"fmt"
	"io/fs"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/image"
)

// Library holds this replica's copy of every catalog. A catalog's status says which digest is served,
// and a replica that lacks it pulls it, so all replicas answer alike.
type Library struct {
	Puller image.Puller
	Images image.Cache
	// Dir is where content files are made.
	Dir string

	mu      sync.Mutex
	shelves map[string]*shelf

	staging, serving singleflight.Group
}

// shelf holds the versions of one catalog. Library.mu guards them.
type shelf struct {
	// filling is held during a pull. Readers of stored content never wait for it.
	filling sync.Mutex
	served  version
	// staged has been fetched ahead of the cached status, and replaces served when that names it.
	staged version
}

type version struct {
	ref     string
	content *Content
	err     error
}

// Served reports whether a catalog's status promises content.
func Served(catalog *ocv1.ClusterCatalog) bool {
	return meta.IsStatusConditionTrue(catalog.Status.Conditions, ocv1.TypeServing) && catalog.ResolvedRef() != ""
}

// Fetch pulls and indexes ref, and returns its digest reference. What is being served stays until that is asked for.
func (l *Library) Fetch(ctx context.Context, name, ref string) (string, error) {
	staged := l.stage(ctx, name, ref)
	return staged.ref, staged.err
}

func (l *Library) stage(ctx context.Context, name, ref string) version {
	return l.fill(ctx, &l.staging, name, ref, func(s *shelf, loaded version) {
		if loaded.err == nil && loaded.content != s.served.content {
			s.staged = loaded
		}
	})
}

// fill loads ref once for all who ask meanwhile, and has put shelve it. A caller that gives up leaves at once,
// and does not waste a long pull.
func (l *Library) fill(ctx context.Context, pulls *singleflight.Group, name, ref string, put func(*shelf, version)) version {
	done := pulls.DoChan(name+" "+ref, func() (any, error) {
		s := l.reserve(name)
		defer s.filling.Unlock()
		loaded := l.load(context.WithoutCancel(ctx), name, ref)
		l.mu.Lock()
		defer l.mu.Unlock()
		put(s, loaded)
		return loaded, nil
	})
	select {
	case result := <-done:
		return result.Val.(version)
	case <-ctx.Done():
		return version{err: context.Cause(ctx)}
	}
}

// Content returns what a catalog's status says is served, pulling it if need be.
func (l *Library) Content(ctx context.Context, catalog *ocv1.ClusterCatalog) (*Content, error) {
	if !Served(catalog) {
		return nil, fmt.Errorf("catalog %q is not being served", catalog.Name)
	}
	name, ref := catalog.Name, catalog.ResolvedRef()
	if stored := l.lookup(name, ref); stored.content != nil {
		return stored.content, nil
	}
	loaded := l.fill(ctx, &l.serving, name, ref, func(s *shelf, loaded version) {
		loaded.ref = ref
		s.served = loaded
	})
	return loaded.content, loaded.err
}

// Ahead is Content for a status that may be newer than the one in this replica's cache, which so displaces nothing.
func (l *Library) Ahead(ctx context.Context, catalog *ocv1.ClusterCatalog) (*Content, error) {
	if stored := l.peek(catalog.Name, catalog.ResolvedRef()); stored.content != nil {
		return stored.content, nil
	}
	staged := l.stage(ctx, catalog.Name, catalog.ResolvedRef())
	return staged.content, staged.err
}

// PopulateCache is Content, seen as a file system.
func (l *Library) PopulateCache(ctx context.Context, catalog *ocv1.ClusterCatalog) (fs.FS, error) {
	content, err := l.Content(ctx, catalog)
	if err != nil {
		return nil, err
	}
	return content, nil
}

// Get returns the stored content of that reference, the error of the last attempt at it, or neither.
func (l *Library) Get(name, ref string) (fs.FS, error) {
	stored := l.lookup(name, ref)
	if stored.content == nil {
		return nil, stored.err
	}
	return stored.content, nil
}

// Remove drops a catalog's content and its cached image.
func (l *Library) Remove(name string) error {
	s := l.reserve(name)
	defer s.filling.Unlock()
	err := l.Images.Delete(name) // While the shelf stands, no pull can begin.
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.shelves, name)
	return err
}

// load pulls ref, and indexes it unless that digest is on the shelf. The caller holds the shelf's filling lock.
func (l *Library) load(ctx context.Context, name, ref string) version {
	if stored := l.peek(name, ref); stored.content != nil {
		return stored
	}
	pulled, err := l.Puller.Pull(ctx, name, ref, l.Images)
	if err != nil {
		return version{err: fmt.Errorf("source catalog content: %w", err)}
	}
	if stored := l.peek(name, pulled.Ref); stored.content != nil {
		return stored
	}
	content, err := Index(pulled.FS, l.Dir)
	if err != nil {
		return version{err: fmt.Errorf("error storing fbc: %w", err)}
	}
	return version{ref: pulled.Ref, content: content}
}

// lookup finds a version for serving, and retires the one before it.
func (l *Library) lookup(name, ref string) version {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.shelves[name]
	if s == nil {
		return version{}
	}
	if s.staged.ref == ref && s.staged.content != nil {
		s.served, s.staged = s.staged, version{}
	}
	if s.served.ref != ref {
		return version{}
	}
	return s.served
}

func (l *Library) peek(name, ref string) version {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.shelves[name]
	if s == nil {
		return version{}
	}
	for _, v := range []version{s.staged, s.served} {
		if v.ref == ref && v.content != nil {
			return v
		}
	}
	return version{}
}

// reserve returns a catalog's shelf with its filling lock held.
func (l *Library) reserve(name string) *shelf {
	for {
		s := l.shelf(name)
		s.filling.Lock()
		if l.shelf(name) == s {
			return s
		}
		s.filling.Unlock() // It was removed meanwhile.
	}
}

func (l *Library) shelf(name string) *shelf {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shelves == nil {
		l.shelves = map[string]*shelf{}
	}
	if l.shelves[name] == nil {
		l.shelves[name] = &shelf{}
	}
	return l.shelves[name]
}
