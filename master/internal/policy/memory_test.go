package policy_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const failed = "the policy failed, and so denies: "

// greedy has values that take little memory, and very much once they are written out.
func greedy() string {
	text := "package greedy\nkilo := sprintf(\"%1000d\", [1])\nmega := concat(\"\", [kilo | some _ in numbers.range(1, 1000)])\n" +
		"many := [mega | some _ in numbers.range(1, 1000)]\nd0 := {\"a\": kilo}\n"
	for i := range 20 {
		text += fmt.Sprintf("d%d := {\"a\": d%d, \"b\": d%[2]d}\n", i+1, i)
	}
	return text
}

// judgeGreedy has two clusters' worth of evaluations run at once, with a harmless policy before the greedy one and another after it.
func judgeGreedy(t *testing.T, memory uint64, rule, want string) {
	t.Helper()
	d, err := docket(t, ownPolicy+"-- policy/last.rego --\npackage last\ndeny contains \"fine\"\n-- policy/greedy.rego --\n"+greedy()+rule, "dev")
	if err != nil {
		t.Fatal(err)
	}
	d.Rules.Policies.SetTimeout(time.Minute)
	d.Rules.Policies.SetMemory(memory)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			review, err := d.Evaluate(t.Context(), nil)
			if err != nil {
				t.Error(err)
				return
			}
			wantMatch(t, rule, `^all: a\nall: b\ngreedy: `+want+`\nlast: fine$`, outlineOf(review.Findings))
		})
	}
	both.Wait()
}

func outlineOf(findings []protocol.Finding) string {
	lines := make([]string, len(findings))
	for i, f := range findings {
		lines[i] = f.Policy + ": " + f.Message
	}
	return strings.Join(lines, "\n")
}

// It is not parallel, because the limit is on the heap of the process.
func TestAPolicyThatKeepsAllocatingIsStopped(t *testing.T) {
	for _, value := range []string{"numbers.range(1, 1e9)", `[concat("", [mega, "x"]) | some _ in many]`} {
		judgeGreedy(t, 16<<20, `deny contains "x" if count(`+value+`) == 0`, failed+"it needs more than 16 MiB of memory")
	}
}

func TestGarbageDoesNotCountAgainstAPolicy(t *testing.T) {
	judgeGreedy(t, 16<<20, `deny contains "done" if { every m in array.slice(many, 0, 100) { startswith(concat("", [m, "x"]), " ") } }`, "done")
}

func TestOneCallCannotTakeTheMemory(t *testing.T) {
	t.Parallel()
	for _, call := range []string{
		`concat("", many)`, `concat(mega, split(kilo, ""))`, `replace(kilo, " ", mega)`, `strings.replace_n({" ": mega}, kilo)`, `regex.replace(kilo, " ", mega)`,
		`sprintf("%v", [d20])`, `sprintf(replace(kilo, " ", "%[1]s"), [mega])`, `sprintf(replace(kilo, " ", "%999999d"), [v | some v in numbers.range(1, 999)])`,
		`json.marshal(d20)`, `yaml.marshal(d20)`, `json.marshal_with_options(d8, {"indent": mega})`, `object.union(d20, d20)`, `$"{d20}"`,
		`split(concat("", [mega, mega, mega]), "")`, `bits.lsh(1, 4000000000)`, `product([1e9999 | some _ in numbers.range(1, 9999)])`,
		`json.patch(d0, [{"op": "copy", "from": "", "path": [i]} | some i in numbers.range(1, 20)])`,
	} {
		judgeGreedy(t, 256<<20, `deny contains "x" if is_null(`+call+`)`, failed+".* may need more than 64 MiB of memory")
	}
	judgeGreedy(t, 256<<20, `deny contains {"msg": "x", "more": d20}`, failed+"its deny is larger than 16 MiB")
}

func TestBuiltinsWithNoBoundAreMissing(t *testing.T) {
	t.Parallel()
	for _, call := range []string{`strings.render_template("", {})`, `graph.reachable_paths({}, [])`} {
		wantMatch(t, call, "undefined function", judge(t, twoUsers+"-- policy/p.rego --\npackage p\ndeny contains \"x\" if "+call, "dev", nil))
	}
}
