package pillar

import "sync"

// memo computes the value of each key once.
type memo[K comparable, V any] struct {
	values sync.Map
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	once, found := m.values.Load(key)
	if !found {
		once, _ = m.values.LoadOrStore(key, sync.OnceValues(compute))
	}
	return once.(func() (V, error))()
}

// lastOf keeps, for each key, the value computed from its latest input. Templates
// often print the same for the next cluster, and keeping every output would grow
// with the fleet. So would keeping a key's first value, since each cluster has files of its own.
type lastOf[K, I comparable, V any] struct {
	values sync.Map
}

type computed[I comparable, V any] struct {
	input I
	value func() (V, error)
}

func (l *lastOf[K, I, V]) get(key K, input I, compute func() (V, error)) (V, error) {
	found, asked := l.values.LoadOrStore(key, nil)
	if !asked {
		return compute()
	}
	if last, kept := found.(computed[I, V]); kept && last.input == input {
		return last.value()
	}
	next := computed[I, V]{input, sync.OnceValues(compute)}
	l.values.Store(key, next)
	return next.value()
}
