// Package access has the hub judge who a caller is and what it may do.
//
// About the holder of a token it asks as that holder, which takes no rights. About the holder of a
// certificate it asks as the server, with a SubjectAccessReview.
package access

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/quintet-operators/quintet/statussync/internal/history/store"
)

const (
	// cacheTTL is how long a right outlasts its withdrawal.
	cacheTTL      = 10 * time.Second
	cacheSize     = 50_000
	reviewTimeout = 10 * time.Second
	// maxReviews is how many reviews of single clusters the hub gets at once, from all callers together.
	maxReviews = 8
)

var (
	// ErrNoCredentials says that a request has neither a token nor an acceptable certificate.
	ErrNoCredentials = errors.New("the request has no credentials")
	// ErrUnauthenticated says that the hub does not accept the token or the certificate.
	ErrUnauthenticated = errors.New("the hub does not accept the credentials")
	// ErrHub marks a failure to ask the hub.
	ErrHub = errors.New("ask the hub")
)

// Caller is someone whom the hub knows.
type Caller interface {
	// MayRecord says whether the caller may record a cluster's events.
	MayRecord(ctx context.Context, cluster string) (bool, error)
	// Readable returns the clusters whose history the caller may read. If the hub cannot list them, it
	// is asked about each of the candidates.
	Readable(ctx context.Context, candidates func(context.Context) ([]string, error)) (store.Scope, error)
}

// Hub reviews callers. It is safe for concurrent use.
type Hub struct {
	anonymous *rest.Config
	transport http.RoundTripper
	own       authorizationclient.AuthorizationV1Interface
	clientCA  ClientCA
	answers   *cache.Expiring
	reviews   chan struct{}
}

// NewHub returns a reviewer. Without a client CA it accepts tokens only.
func NewHub(config *rest.Config, clientCA ClientCA) (*Hub, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, reviewTimeout // A fleet that reports at once must not queue behind a limit.
	own, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		anonymous: rest.AnonymousClientConfig(config), own: own, clientCA: clientCA,
		answers: cache.NewExpiring(), reviews: make(chan struct{}, maxReviews),
	}
	h.transport, err = rest.TransportFor(h.anonymous)
	return h, err
}

// Authenticate returns the holder of the request's token or, failing that, of its certificate.
func (h *Hub) Authenticate(r *http.Request) (Caller, error) {
	refusal := ErrNoCredentials
	if token := bearerToken(r); token != "" {
		holder, err := h.tokenHolder(r.Context(), token)
		if !errors.Is(err, ErrUnauthenticated) {
			return holder, err
		}
		refusal = err
	}
	if h.clientCA == nil || r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, refusal
	}
	return h.certificateHolder(r.Context(), r.TLS.PeerCertificates)
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func (h *Hub) tokenHolder(ctx context.Context, token string) (Caller, error) {
	id := sha256.Sum256([]byte("token " + token))
	return remember(h, id, "who", func() (Caller, error) {
		as, err := authorizationclient.NewForConfigAndClient(h.anonymous, &http.Client{
			Transport: transport.NewBearerAuthRoundTripper(token, h.transport),
			Timeout:   reviewTimeout,
		})
		if err != nil {
			return nil, err
		}
		holder := &caller{hub: h, id: id}
		holder.allowed = func(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
			review, err := as.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			return err == nil && review.Status.Allowed, ofSelfReview(err)
		}
		holder.rules = func(ctx context.Context) (authorizationv1.SubjectRulesReviewStatus, error) {
			review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: noNamespace}}
			review, err := as.SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{})
			if err != nil {
				return authorizationv1.SubjectRulesReviewStatus{}, ofSelfReview(err)
			}
			return review.Status, nil
		}
		_, err = holder.mayRead(ctx, everyCluster) // Any question shows whether the hub knows the token.
		return holder, err
	})
}

// ofSelfReview relies on every authenticated user being allowed to review their own rights.
func ofSelfReview(err error) error {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return ErrUnauthenticated
	} else if err != nil {
		return fmt.Errorf("%w for the caller's rights: %w", ErrHub, err)
	}
	return nil
}

// remember returns a recent answer to a question about a caller, or asks for one.
func remember[T any](h *Hub, caller [sha256.Size]byte, question string, ask func() (T, error)) (T, error) {
	key := sha256.Sum256(append(caller[:], question...))
	if cached, ok := h.answers.Get(key); ok {
		answer, _ := cached.(T)
		return answer, nil
	}
	answer, err := ask()
	if err == nil {
		h.answers.Set(key, answer, cacheTTL) // This also drops the expired ones, and the tokens in them.
		if h.answers.Len() > cacheSize {
			h.answers.Delete(key)
		}
	}
	return answer, err
}
