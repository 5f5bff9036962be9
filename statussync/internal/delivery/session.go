package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

const (
	recorderSecret = "open-cluster-management-compliance-history-api-recorder" //nolint:gosec // A name, not a credential.
	lookupTimeout  = 10 * time.Second
)

// session records events with the hub credentials or, failing those, the token that older hubs keep
// in a Secret for the purpose. It is for one goroutine.
type session struct {
	own      *complianceevents.Client
	hasToken bool
	hasCert  bool
	secrets  corev1client.SecretInterface
	// recorder is set while the Secret's token is the one that works.
	recorder *complianceevents.Client
	// certificateWorks spares the hub a look for the Secret before each event.
	certificateWorks bool
}

// newSession returns a session for the cluster with the given namespace on the hub.
func newSession(options complianceevents.Options, namespace string) (*session, error) {
	own, err := complianceevents.NewClient(options)
	if err != nil {
		return nil, err
	}
	hub := options.Hub
	core, err := corev1client.NewForConfig(hub)
	if err != nil {
		return nil, err
	}
	return &session{own: own, hasToken: hasToken(hub), hasCert: hub.CertFile != "" || len(hub.CertData) > 0, secrets: core.Secrets(namespace)}, nil
}

// Record posts an event.
func (s *session) Record(ctx context.Context, event complianceevents.Event) error {
	if s.recorder != nil {
		if err := s.recorder.Record(ctx, event); !denied(err) {
			return err
		}
		s.recorder = nil
	}
	var refusal error
	tried := s.hasToken || s.certificateWorks
	if tried {
		if refusal = s.own.Record(ctx, event); !denied(refusal) {
			return refusal
		}
	}
	s.certificateWorks = false
	token, err := s.recorderToken(ctx)
	switch {
	case err == nil:
		s.recorder = s.own.WithToken(token)
		return s.recorder.Record(ctx, event)
	case tried:
		return refusal
	case s.hasCert:
		err := s.own.Record(ctx, event)
		s.certificateWorks = !denied(err)
		return err
	}
	return fmt.Errorf("the hub kubeconfig has no token, and Secret %s gave none: %w", recorderSecret, err)
}

func (s *session) recorderToken(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	secret, err := s.secrets.Get(ctx, recorderSecret, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if len(secret.Data["token"]) == 0 {
		return "", errors.New("its key token is empty")
	}
	return string(secret.Data["token"]), nil
}

func hasToken(config *rest.Config) bool {
	return config.BearerToken != "" || config.BearerTokenFile != "" || config.ExecProvider != nil
}

func denied(err error) bool {
	code := complianceevents.StatusCode(err)
	return code == http.StatusUnauthorized || code == http.StatusForbidden
}
