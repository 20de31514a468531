package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// result is how one policy ended.
type result struct {
	denials []denial
	err     error
}

// evaluateTogether runs beside other clusters' evaluations. It gives up if the heap grows too much, which may not be its fault.
func (s *Set) evaluateTogether(ctx context.Context, names []string, options []rego.EvalOption) (results []result, fit bool) {
	s.alone.RLock()
	defer s.alone.RUnlock()
	// The policies share what their libraries have worked out, unless one of them broke off.
	shared, heap := topdown.NewVirtualCache(), newHeapLimit(s.memory)
	for _, name := range names {
		denials, err := s.evaluate(ctx, name, heap, append(options, rego.EvalVirtualCache(shared)))
		if heap.exceeded {
			return nil, false
		} else if err != nil {
			shared = topdown.NewVirtualCache()
		}
		results = append(results, result{denials, err})
	}
	return results, true
}

// evaluateAlone runs one policy at a time, while no other runs, so that only the one at fault fails.
func (s *Set) evaluateAlone(ctx context.Context, names []string, options []rego.EvalOption) (results []result) {
	s.alone.Lock()
	defer s.alone.Unlock()
	runtime.GC()
	for _, name := range names {
		heap := newHeapLimit(s.memory)
		denials, err := s.evaluate(ctx, name, heap, options)
		if heap.exceeded {
			runtime.GC() // Otherwise the next limit would start from what this policy held.
		}
		results = append(results, result{denials, err})
	}
	return results
}

// denial is one element of a deny.
type denial struct{ Msg, Address string }

func (d *denial) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &d.Msg) == nil {
		return nil
	}
	type object denial
	return json.Unmarshal(text, (*object)(d))
}

func (s *Set) evaluate(ctx context.Context, name string, heap *heapLimit, options []rego.EvalOption) ([]denial, error) {
	e, err := s.engine()
	if err != nil {
		return nil, err
	}
	query, err := e.queries[name]()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	results, err := query.Eval(ctx, append(options, rego.EvalExternalCancel(stopper{ctx.Done(), cancel, heap}))...)
	if heap.exceeded {
		return nil, fmt.Errorf("it needs more than %d MiB of memory", s.memory>>20)
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("it timed out after %s", s.timeout)
	}
	if err != nil || len(results) == 0 {
		return nil, err
	}
	var denials []denial
	text, err := json.Marshal(results[0].Expressions[0].Value)
	if err != nil || json.Unmarshal(text, &denials) != nil || slices.ContainsFunc(denials, func(d denial) bool { return d.Msg == "" }) {
		return nil, errors.New(`deny must be a set of messages or of {"msg", "address"} objects; write: deny contains msg if { ... }`)
	}
	return denials, nil
}
