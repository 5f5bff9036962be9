// Package identity makes clients that act as an extension's ServiceAccount.
package identity

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

const (
	tokenLifetime  = time.Hour
	requestTimeout = time.Minute
)

// missingAccountError says that there is no account to act as.
type missingAccountError struct {
	// Account is empty if none was named and there is no default.
	Account client.ObjectKey
}

func (e *missingAccountError) Error() string {
	if e.Account.Name == "" {
		return "no service account to install with: set spec.serviceAccount.name (on a hand-written revision, the annotations " +
			ocv1.ServiceAccountNameAnnotation + " and " + ocv1.ServiceAccountNamespaceAnnotation +
			"), or set defaultInstaller.enabled in the operator's chart"
	}
	return fmt.Sprintf("service account %q not found in namespace %q: unable to authenticate with the Kubernetes cluster.",
		e.Account.Name, e.Account.Namespace)
}

// IsMissing reports whether err says that there is no account to act as.
func IsMissing(err error) bool {
	var missing *missingAccountError
	return errors.As(err, &missing)
}

// Annotations returns what a revision of ext records of its account: nothing, if it relies on the default.
func Annotations(ext *ocv1.ClusterExtension) map[string]string {
	if ext.Spec.ServiceAccount.Name == "" {
		return map[string]string{}
	}
	return map[string]string{
		ocv1.ServiceAccountNameAnnotation:      ext.Spec.ServiceAccount.Name,
		ocv1.ServiceAccountNamespaceAnnotation: ext.Spec.Namespace,
	}
}

// Accounts hands out clients. The operator's own credentials never reach one.
type Accounts struct {
	Config *rest.Config
	// Client requests tokens, and must read ServiceAccounts from the API server.
	Client client.Client
	// Default, if it has a name, acts for those who name no account.
	Default client.ObjectKey
	// Operator is the process's own account, which no one may name.
	Operator client.ObjectKey

	mu       sync.Mutex
	sessions map[types.UID]session
}

type session struct {
	client  client.WithWatch
	renewAt time.Time
}

// ClientFor returns a client that acts as the account of a ClusterExtension or a revision.
// It is good for a few minutes at least; ask again for each pass.
func (a *Accounts) ClientFor(ctx context.Context, owner client.Object) (client.WithWatch, error) {
	account, err := a.Find(ctx, owner)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	current, ok := a.sessions[account.UID]
	a.mu.Unlock()
	if ok && time.Now().Before(current.renewAt) {
		return current.client, nil
	}
	if current, err = a.signIn(ctx, account); err != nil {
		return nil, fmt.Errorf("signing in as service account %s: %w", client.ObjectKeyFromObject(account), err)
	}
	a.remember(account.UID, current)
	return current.client, nil
}

// Find returns the live account of a ClusterExtension or a revision.
func (a *Accounts) Find(ctx context.Context, owner client.Object) (*corev1.ServiceAccount, error) {
	annotations := owner.GetAnnotations()
	if ext, ok := owner.(*ocv1.ClusterExtension); ok {
		annotations = Annotations(ext)
	}
	key := client.ObjectKey{Namespace: annotations[ocv1.ServiceAccountNamespaceAnnotation], Name: annotations[ocv1.ServiceAccountNameAnnotation]}
	if key == (client.ObjectKey{}) {
		key = a.Default
	}
	if key.Name == "" || key.Namespace == "" {
		return nil, &missingAccountError{}
	}
	if key == a.Operator {
		return nil, fmt.Errorf("service account %s is the operator's own, which installs nothing: name another", key)
	}
	account := &corev1.ServiceAccount{}
	if err := a.Client.Get(ctx, key, account); apierrors.IsNotFound(err) {
		return nil, &missingAccountError{Account: key}
	} else if err != nil {
		return nil, fmt.Errorf("reading service account %s: %w", key, err)
	}
	return account, nil
}

func (a *Accounts) signIn(ctx context.Context, account *corev1.ServiceAccount) (session, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	if err := a.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return session{}, err
	}
	config := rest.AnonymousClientConfig(a.Config)
	config.BearerToken, config.Timeout = request.Status.Token, requestTimeout
	signedIn, err := client.NewWithWatch(config, client.Options{Scheme: a.Client.Scheme(), Mapper: a.Client.RESTMapper()})
	expiry := request.Status.ExpirationTimestamp.Time
	return session{client: signedIn, renewAt: expiry.Add(-time.Until(expiry) / 10)}, err
}

// remember also forgets spent sessions, such as those of deleted accounts.
func (a *Accounts) remember(uid types.UID, s session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := map[types.UID]session{}
	for other, session := range a.sessions {
		if time.Now().Before(session.renewAt) {
			kept[other] = session
		}
	}
	kept[uid] = s
	a.sessions = kept
}
