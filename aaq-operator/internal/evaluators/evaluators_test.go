package evaluators_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluate"
	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluators"
	"github.com/quintet-operators/quintet/aaq-operator/internal/gate"
	"github.com/quintet-operators/quintet/aaq-operator/sidecar"
	"github.com/quintet-operators/quintet/aaq-operator/test/build"
	"github.com/quintet-operators/quintet/shared/testbed"
)

type calculator func(pod *corev1.Pod, existing []*corev1.Pod) (corev1.ResourceList, bool, error)

func (c calculator) PodUsageFunc(pod *corev1.Pod, existing []*corev1.Pod) (corev1.ResourceList, bool, error) {
	return c(pod, existing)
}

func charging(amounts string) calculator {
	return func(*corev1.Pod, []*corev1.Pod) (corev1.ResourceList, bool, error) {
		return build.Amounts(amounts), true, nil
	}
}

// newPanel does not use t.TempDir, whose paths are too long for a socket.
func newPanel(t *testing.T, count int) *evaluators.Panel {
	dir, err := os.MkdirTemp("", "sockets") //nolint:usetesting // See above.
	require.NoError(t, err)
	panel := &evaluators.Panel{Dir: dir, Count: count}
	t.Cleanup(func() {
		panel.Close()
		assert.NoError(t, os.RemoveAll(dir))
	})
	return panel
}

func serve(t *testing.T, panel *evaluators.Panel, c calculator) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, sidecar.Serve(ctx, panel.Dir, c)) })
	t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

// awaitAnswer waits for a usage, or for an error with this text.
func awaitAnswer(t *testing.T, panel *evaluators.Panel, want string) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) {
		answer, err := panel.Ask(t.Context(), &evaluate.PodUsageRequest{Pod: &evaluate.Pod{PodJson: []byte("{}")}})
		if err != nil {
			assert.Contains(c, err.Error(), want)
		} else {
			assert.Equal(c, want, build.Text(answer.Usage))
		}
	})
}

func TestEvaluatorsAreSummedOnceAllAreThere(t *testing.T) {
	t.Parallel()
	panel := newPanel(t, 2)
	serve(t, panel, charging("cpu=1"))
	awaitAnswer(t, panel, "number 1, and must number 2")
	serve(t, panel, charging("cpu=2,pods=1"))
	awaitAnswer(t, panel, "cpu=3,pods=1")
}

func TestARestartedEvaluatorIsFoundBesideItsStaleSocketAndCountedOnce(t *testing.T) {
	t.Parallel()
	panel := newPanel(t, 1)
	stop := serve(t, panel, charging("cpu=1"))
	awaitAnswer(t, panel, "cpu=1")
	sockets, err := filepath.Glob(filepath.Join(panel.Dir, "sidecar-????.sock"))
	require.NoError(t, err)
	require.NoError(t, os.Link(sockets[0], filepath.Join(panel.Dir, "stale.sock")))
	stop()
	awaitAnswer(t, panel, "number 0")
	serve(t, panel, charging("cpu=2"))
	awaitAnswer(t, panel, "cpu=2")
}

func TestAnEmptySocketDirectoryTimesOut(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		assert.ErrorContains(t, (&evaluators.Panel{Dir: dir, Count: 1}).Await(t.Context()), "number 0, and must number 1")
		assert.Equal(t, 2*time.Minute, time.Since(began))
	})
}

func TestACalculatorsTroubleReachesTheController(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]calculator{
		"a sidecar evaluator failed: no tariff": func(*corev1.Pod, []*corev1.Pod) (corev1.ResourceList, bool, error) {
			return nil, false, errors.New("no tariff")
		},
		"the calculator panicked: oops": func(*corev1.Pod, []*corev1.Pod) (corev1.ResourceList, bool, error) { panic("oops") },
	} {
		panel := newPanel(t, 1)
		serve(t, panel, c)
		awaitAnswer(t, panel, want)
	}
}

// foreign is an evaluator that is not built on our library. With no response it hangs.
type foreign struct {
	evaluate.UnimplementedPodUsageServer

	response atomic.Pointer[evaluate.PodUsageResponse]
}

func (*foreign) HealthCheck(context.Context, *evaluate.HealthCheckRequest) (*evaluate.HealthCheckResponse, error) {
	return &evaluate.HealthCheckResponse{Healthy: true}, nil
}

func (f *foreign) PodUsageFunc(ctx context.Context, _ *evaluate.PodUsageRequest) (*evaluate.PodUsageResponse, error) {
	if response := f.response.Load(); response != nil {
		return response, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestOddAnswers(t *testing.T) {
	t.Parallel()
	panel, server, evaluator := newPanel(t, 1), grpc.NewServer(), &foreign{}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(panel.Dir, "any name"))
	require.NoError(t, err)
	evaluate.RegisterPodUsageServer(server, evaluator)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	require.NoError(t, panel.Await(t.Context()))

	impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = panel.Ask(impatient, &evaluate.PodUsageRequest{})
	require.EqualError(t, err, "a sidecar evaluator did not answer in time")

	listing := func(text string) *evaluate.PodUsageResponse {
		return &evaluate.PodUsageResponse{Match: true, ResourceList: &evaluate.ResourceList{ResourceListJson: []byte(text)}}
	}
	for response, want := range map[*evaluate.PodUsageResponse]string{
		{}:                                     "false <nil>",
		{Match: true}:                          "true <nil>",
		{Error: &evaluate.Error{Error: true}}:  "it gives no reason",
		listing("null"):                        "true <nil>",
		listing(`{"cpu": 2, "memory": "1Gi"}`): "cpu=2,memory=1Gi true <nil>",
		listing(`{"cpu": "-1"}`):               `malformed usage of cpu: "-1" is not a quantity of zero or more`,
		listing(`{"cpu": "1e999999999"}`):      "malformed usage of cpu",
		listing(`[`):                           "malformed usage",
	} {
		evaluator.response.Store(response)
		answer, err := panel.Ask(t.Context(), &evaluate.PodUsageRequest{})
		assert.Contains(t, fmt.Sprintln(build.Text(answer.Usage), answer.Matched, err), want)
	}
}

func TestTheWireFormatIsThatOfExistingEvaluators(t *testing.T) {
	pod := &evaluate.Pod{PodJson: []byte("p")}
	for want, message := range map[string]proto.Message{
		"\x0a\x03\x0a\x01p\x12\x03\x0a\x01p": &evaluate.PodUsageRequest{Pod: pod, PodsState: []*evaluate.Pod{pod}},
		"\x0a\x03\x0a\x01r\x10\x01\x1a\x05\x08\x01\x12\x01e": &evaluate.PodUsageResponse{
			ResourceList: &evaluate.ResourceList{ResourceListJson: []byte("r")}, Match: true, Error: &evaluate.Error{Error: true, ErrorMessage: "e"},
		},
		"\x08\x01": &evaluate.HealthCheckResponse{Healthy: true},
	} {
		got, err := proto.Marshal(message)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
	assert.Equal(t, "/evaluate.PodUsage/PodUsageFunc", evaluate.PodUsage_PodUsageFunc_FullMethodName)
	assert.Equal(t, "/evaluate.PodUsage/HealthCheck", evaluate.PodUsage_HealthCheck_FullMethodName)
}

func TestQuotesFollowTheNeighboursWithoutCubicTraffic(t *testing.T) {
	t.Parallel()
	const count = 40
	var calls atomic.Int32
	panel := newPanel(t, 1)
	serve(t, panel, func(pod *corev1.Pod, existing []*corev1.Pod) (corev1.ResourceList, bool, error) {
		calls.Add(1)
		assert.False(t, gate.On(pod))
		assert.Equal(t, "limited", pod.Namespace)
		return build.Amounts(fmt.Sprint("pods=", len(existing))), true, nil
	})
	require.NoError(t, panel.Await(t.Context()))
	quotes := evaluators.NewQuotes(panel, func(types.UID) {})
	var running sync.WaitGroup
	running.Go(func() { quotes.Run(t.Context()) })
	t.Cleanup(running.Wait)

	unlimited := build.Pod("p")
	quotes.Set(unlimited, false, false)
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		pods[i] = build.Pod("p", build.Gate(gate.Name))
		pods[i].Namespace, pods[i].UID = "limited", types.UID(fmt.Sprint(i))
		quotes.Set(pods[i], false, true)
		require.Eventually(t, func() bool { return !quotes.Outstanding() }, testbed.Timeout, time.Millisecond)

		running := pods[i].DeepCopy()
		running.Spec.SchedulingGates, running.Spec.NodeName, running.Status.Phase = nil, "node", corev1.PodRunning
		quotes.Set(running, false, true)
		assert.True(t, quotes.Of(running).Current, "a release needs no new answer")
	}
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, fmt.Sprint("pods=", count), build.Text(quotes.Of(pods[0]).Usage))
	})
	assert.LessOrEqual(t, int(calls.Load()), 4*count)
}

func TestPodsOnWhichAnEvaluatorHangsDelayNoOtherNamespace(t *testing.T) {
	t.Parallel()
	panel := newPanel(t, 1)
	serve(t, panel, func(pod *corev1.Pod, _ []*corev1.Pod) (corev1.ResourceList, bool, error) {
		if pod.Namespace == "hanging" {
			<-t.Context().Done()
		}
		return nil, false, nil
	})
	require.NoError(t, panel.Await(t.Context()))
	quotes := evaluators.NewQuotes(panel, func(types.UID) {})
	for i := range 80 {
		pod := build.Pod("p")
		pod.Namespace, pod.UID = "hanging", types.UID(fmt.Sprint(i))
		quotes.Set(pod, false, true)
	}
	healthy := build.Pod("p")
	quotes.Set(healthy, false, true)
	var running sync.WaitGroup
	running.Go(func() { quotes.Run(t.Context()) })
	t.Cleanup(running.Wait)
	testbed.Eventually(t, func(c *assert.CollectT) { assert.True(c, quotes.Of(healthy).Current) })
}

func TestAReviewEndsAtItsFirstSlowFailure(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	var failures atomic.Int32
	panel := newPanel(t, 1)
	serve(t, panel, func(*corev1.Pod, []*corev1.Pod) (corev1.ResourceList, bool, error) {
		if !broken.Load() {
			return nil, false, nil
		}
		failures.Add(1)
		time.Sleep(evaluators.ReviewPatience)
		return nil, false, errors.New("no tariff")
	})
	require.NoError(t, panel.Await(t.Context()))
	quotes := evaluators.NewQuotes(panel, func(types.UID) {})
	for i := range 3 {
		pod := build.Pod("p")
		pod.Namespace, pod.UID = "a", types.UID(fmt.Sprint(i))
		quotes.Set(pod, false, true)
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { quotes.Run(ctx) })
	testbed.Eventually(t, func(c *assert.CollectT) { assert.False(c, quotes.Outstanding()) })
	stop()
	running.Wait()
	require.NoError(t, panel.Await(t.Context()))

	broken.Store(true)
	assert.Zero(t, quotes.Review(t.Context(), "a"), "failures do not put the next review off")
	assert.EqualValues(t, 1, failures.Load())
}
