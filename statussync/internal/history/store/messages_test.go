package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

func TestASearchCountsAllThatMatchesHoweverManyMessagesDo(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		verbose := fleet
		verbose.Verbose = true
		require.NoError(t, verbose.Fill(t.Context(), source.Location, 0, 10_200))
		s := historybed.Open(t, source)
		for arguments, want := range map[string]int64{
			"event.message_includes=check":                                    10_200,
			"event.message_includes=check&policy.kind=ConfigurationPolicy":    10_200,
			"event.message_includes=check&cluster.name=edge-0001":             3400,
			"event.message_includes=check+99":                                 111,
			"event.message_includes=check+99&policy.kind=ConfigurationPolicy": 111,
			"event.message_includes=nowhere":                                  0,
		} {
			var page []complianceevents.Event
			metadata, err := s.Page(t.Context(), parse(t, query.Events, arguments+"&per_page=20"), everything, collect(&page))
			require.NoError(t, err)
			assert.Equal(t, want, metadata.Total, arguments)
			assert.Len(t, page, min(int(want), 20), arguments)
		}
	})
}
