package inventory

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

func TestAValidatedResourceIsAwaitedForLongerThanAWatchBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Store{namespaces: map[string]*selection.Namespace{}, expected: map[client.ObjectKey]expectation{}}
		r := fixture.Resource("db")
		s.Expect(r)
		time.Sleep(time.Minute)
		assert.False(t, s.knows(r.Namespace))
		assert.True(t, s.knows("other"))
		time.Sleep(time.Minute)
		assert.True(t, s.knows(r.Namespace), "it was never stored")

		s.Expect(r)
		s.apply(Change{New: r})
		s.apply(Change{Old: r})
		assert.True(t, s.knows(r.Namespace), "it has come and gone")
	})
}
