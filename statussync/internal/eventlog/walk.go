package eventlog

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// PageTimeout is how long one page of a list may take.
	PageTimeout = time.Minute
	// A page is sized to about pageBytes by the events on the one before, since a message can have a megabyte.
	smallestPage, largestPage = 16, 500
	pageBytes                 = 4 << 20
)

// Walk is a place in a list of events, which it reads in pages that fit in memory. The zero value is the start.
type Walk struct {
	next string
	size int64
	done bool
}

// Begun says whether the walk is under way.
func (w *Walk) Begun() bool { return w.next != "" }

// Done says whether the last page has been read.
func (w *Walk) Done() bool { return w.done }

// Next reads a page. The options that list gets say which.
func (w *Walk) Next(ctx context.Context, list func(context.Context, metav1.ListOptions) (*corev1.EventList, error)) (*corev1.EventList, error) {
	ctx, cancel := context.WithTimeout(ctx, PageTimeout)
	defer cancel()
	page, err := list(ctx, metav1.ListOptions{Continue: w.next, Limit: max(w.size, smallestPage)})
	if err != nil {
		return nil, err
	}
	*w = Walk{next: page.Continue, size: nextPageSize(page.Items), done: page.Continue == ""}
	return page, nil
}

// Resume says whether an error is the expiry of the walk's token. The walk then goes on where it was, among
// the events of now: one that began again each time would never end if it took longer than a token lasts.
func (w *Walk) Resume(err error) bool {
	expiry, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsResourceExpired(err) || !w.Begun() {
		return false
	}
	w.next = expiry.Status().Continue
	return true
}

func nextPageSize(last []corev1.Event) int64 {
	largest := 1
	for i := range last {
		largest = max(largest, last[i].Size())
	}
	return int64(min(max(pageBytes/largest, smallestPage), 2*len(last)+smallestPage, largestPage))
}
