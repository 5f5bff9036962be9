package templatesync

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// memory is what the passes over one policy leave for the next. Losing it costs only requests.
type memory struct {
	// verdict is on the last edition whose templates were all looked at, or one of which was objected to.
	verdict atomic.Pointer[verdict]
	// asked says that status sync is waiting for another verdict.
	asked atomic.Bool
	// silent says that the last pass had nothing to report, so no report can give the next one anything to do.
	silent atomic.Bool

	// mu is held throughout a pass, which either controller may start, and guards the rest.
	mu        sync.Mutex
	policy    requeue.Lag
	edition   edition
	templates map[string]*templateMemory
	tangle    tangle
	// counted names the templates that have error series.
	counted []string
}

// edition is one spec of one policy.
type edition struct {
	policy     types.UID
	generation int64
}

func editionOf(policy *policyv1.Policy) edition { return edition{policy.UID, policy.Generation} }

type verdict struct {
	edition
	// objects says that the addon has something other than Compliant to report on a template.
	objects bool
}

// templateMemory lasts as long as the edition.
type templateMemory struct {
	object requeue.Lag
	// refused is the last write that the API server would not take.
	refused refusal
	// unsure is a report that may or may not have been stored.
	unsure compliance.Report
	// doubted names the report that the controller was asked to replace, since the addon's own last one.
	doubted string
}

// attempt is what, besides the policy, decides whether a write is valid.
type attempt struct {
	crdRevision string
	existing    types.UID
}

func attemptOf(s subject) attempt {
	a := attempt{crdRevision: s.kind.Revision}
	if s.existing != nil {
		a.existing = s.existing.GetUID()
	}
	return a
}

// refusal keeps an invalid write from being sent again, and any other from being sent too soon. Reporting
// a refusal brings another pass at once, so one whose text varies would otherwise never back off.
type refusal struct {
	attempt
	fault *templates.Fault
	// due is the time of the next try, unless the fault is the user's.
	due   time.Time
	pause time.Duration
}

func (r *refusal) stands(s subject) bool {
	return r.fault != nil && r.attempt == attemptOf(s) && (r.fault.Cause.ByUser() || time.Now().Before(r.due))
}

func (r *refusal) renew(s subject, fault *templates.Fault) {
	pause := min(max(2*r.pause, requeue.FirstBackoff), requeue.LongestBackoff)
	*r = refusal{attemptOf(s), fault, time.Now().Add(pause), pause}
}

func (r *Reconciler) memoryOf(policy string) *memory {
	m := r.recall(policy)
	if m == nil {
		stored, _ := r.memories.LoadOrStore(policy, &memory{})
		m, _ = stored.(*memory)
	}
	return m
}

// recall returns nil for a policy that has had no pass.
func (r *Reconciler) recall(policy string) *memory {
	stored, _ := r.memories.Load(policy)
	m, _ := stored.(*memory)
	return m
}

// turnTo forgets what was about another edition, and says whether there was one.
func (m *memory) turnTo(policy *policyv1.Policy) bool {
	before, current := m.edition, editionOf(policy)
	if before != current {
		m.edition, m.templates = current, map[string]*templateMemory{}
	}
	return before != current && before != edition{}
}

func (m *memory) template(name string) *templateMemory {
	if m.templates[name] == nil {
		m.templates[name] = &templateMemory{}
	}
	return m.templates[name]
}

func (m *memory) judge(policy *policyv1.Policy, objects bool) {
	m.verdict.Store(&verdict{editionOf(policy), objects})
}

// Disputes says whether it is too early to call a policy Compliant: its templates have not been synced,
// or one has a fault or waits, and a late report is about to be outranked. Settled is told when that ends.
func (r *Reconciler) Disputes(policy *policyv1.Policy) bool {
	m := r.recall(policy.Name)
	if m == nil {
		return true
	}
	if v := m.verdict.Load(); v != nil && *v == (verdict{edition: editionOf(policy)}) {
		return false
	}
	m.asked.Store(true)
	return true
}
