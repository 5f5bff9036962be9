package evaluators

import (
	"context"
	"time"
)

const ReviewPatience = reviewPatience

// Review makes one review now, and returns the time by which the next is rationed.
func (q *Quotes) Review(ctx context.Context, namespace string) time.Duration {
	q.review(ctx, namespace)
	return q.namespaces[namespace].reviewTook
}
