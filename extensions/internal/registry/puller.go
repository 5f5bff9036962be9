// Package registry pulls images from OCI registries, with mirrors, credentials and a signature policy.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/extensions/image"
)

// pullTimeout is long, because a large catalog may arrive slowly.
const pullTimeout = 30 * time.Minute

// Puller is an image.Puller. It reads its files and secrets on each pull, and all are optional.
type Puller struct {
	RegistriesConf  string
	SignaturePolicy string
	CADir           string
	Secrets         PullSecrets
	// Keychain, if set, has the logins that the secrets lack.
	Keychain authn.Keychain

	verifier verifier
}

// Pull implements image.Puller.
func (p *Puller) Pull(ctx context.Context, owner, text string, cache image.Cache) (image.Pulled, error) {
	ref, err := parseReference(text)
	if err != nil {
		return image.Pulled{}, reconcile.TerminalError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()

	pulled, err := p.pull(ctx, owner, ref, cache)
	if err == nil {
		return pulled, nil
	}
	err = fmt.Errorf("pulling %s: %w", text, err)
	if ref.digest != "" && errors.Is(err, image.ErrUnusable) {
		err = reconcile.TerminalError(err) // A tag may move to a better image; a digest cannot.
	}
	return image.Pulled{}, err
}

func (p *Puller) pull(ctx context.Context, owner string, ref reference, cache image.Cache) (image.Pulled, error) {
	signers, err := signersFor(p.SignaturePolicy, ref)
	if err != nil {
		return image.Pulled{}, err
	}
	if ref.digest != "" && p.verifier.knows(signers, ref, ref.digest) {
		if files, err := cache.Fetch(owner, ref.digest); err != nil || files != nil {
			return image.Pulled{FS: files, Ref: ref.String()}, err
		}
	}
	mirrors, err := loadMirrors(p.RegistriesConf)
	if err != nil {
		return image.Pulled{}, err
	}
	endpoints, err := mirrors.endpoints(ref.String())
	if err != nil {
		return image.Pulled{}, err
	}
	credentials, err := p.Secrets.Load(ctx)
	if err != nil {
		return image.Pulled{}, err
	}

	var keychain authn.Keychain = credentials
	if p.Keychain != nil {
		keychain = authn.NewMultiKeychain(credentials, p.Keychain)
	}

	var failures error
	for _, from := range endpoints {
		pulled, err := p.pullFrom(ctx, from, keychain, signers, owner, ref, cache)
		if err == nil {
			return pulled, nil
		}
		failures = errors.Join(failures, steady(ctx, from, err))
	}
	return image.Pulled{}, failures
}

func (p *Puller) pullFrom(
	ctx context.Context, from endpoint, credentials authn.Keychain, signers []signer, owner string, ref reference, cache image.Cache,
) (image.Pulled, error) {
	transport, err := newTransport(p.CADir, from.insecure)
	if err != nil {
		return image.Pulled{}, err
	}
	defer transport.CloseIdleConnections()

	src, err := open(ctx, from, transport, credentials)
	if err != nil {
		return image.Pulled{}, err
	}
	descriptor, err := remote.Get(src.ref, src.options...)
	if err != nil {
		return image.Pulled{}, err
	}
	if err := p.verifier.verify(src, signers, ref, descriptor); err != nil {
		return image.Pulled{}, err
	}
	ref.digest = descriptor.Digest.String()
	if files, err := cache.Fetch(owner, ref.digest); err != nil || files != nil {
		return image.Pulled{FS: files, Ref: ref.String()}, err
	}
	content, err := contentOf(descriptor)
	if err != nil {
		return image.Pulled{}, err
	}
	files, err := cache.Store(owner, ref.digest, content)
	return image.Pulled{FS: files, Ref: ref.String()}, err
}

// source is an image at one endpoint, and how to ask for it.
type source struct {
	ref     name.Reference
	options []remote.Option
}

func open(ctx context.Context, from endpoint, transport http.RoundTripper, credentials authn.Keychain) (source, error) {
	// The library would take a location without a host for a repository on Docker Hub.
	if _, err := parseReference(from.ref); err != nil {
		return source{}, fmt.Errorf("the registry configuration: %w", err)
	}
	var options []name.Option
	if from.insecure {
		options = append(options, name.Insecure)
	} else {
		transport = tlsOnly{transport}
	}
	ref, err := name.ParseReference(from.ref, options...)
	return source{ref: ref, options: []remote.Option{
		remote.WithContext(ctx),
		remote.WithTransport(transport),
		remote.WithAuthFromKeychain(credentials),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}),
	}}, err
}

func contentOf(descriptor *remote.Descriptor) (image.Content, error) {
	img, err := descriptor.Image()
	if err != nil {
		return image.Content{}, err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return image.Content{}, err
	}
	layers, err := img.Layers()
	if err != nil {
		return image.Content{}, err
	}
	content := image.Content{Labels: config.Config.Labels}
	for _, layer := range layers {
		content.Layers = append(content.Layers, layer.Uncompressed)
	}
	return content, nil
}
