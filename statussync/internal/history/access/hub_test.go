package access

import (
	"crypto/sha256"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestAnswersAreBoundedAndLeaveWhenTheyExpire(t *testing.T) {
	h, err := NewHub(&rest.Config{Host: "http://127.0.0.1:1"}, nil) // It is never asked.
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		ask := func(question string) {
			_, err := remember(h, [sha256.Size]byte{}, question, func() (bool, error) { return true, nil })
			require.NoError(t, err)
		}
		for i := range cacheSize + 10 {
			ask(strconv.Itoa(i))
		}
		assert.Equal(t, cacheSize, h.answers.Len())
		time.Sleep(cacheTTL)
		ask("later")
		assert.Equal(t, 1, h.answers.Len())
	})
}
