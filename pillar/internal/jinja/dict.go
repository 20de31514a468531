package jinja

import (
	"math"
	"slices"
)

// Dict is Python's dict: it keeps its keys in the order in which they came.
type Dict struct {
	entries []entry
	index   map[Value]int
}

type entry struct {
	// hash is equal for the keys that Python holds equal, such as 1, 1.0 and true.
	hash, key, value Value
}

// NewDict returns an empty dict.
func NewDict() *Dict { return &Dict{} }

// Set gives a value to a key, which must be a scalar.
func (d *Dict) Set(key, value Value) { d.put(entry{scalarHash(key), key, value}) }

func scalarHash(key Value) Value {
	switch k := key.(type) {
	case Bool:
		if k {
			return Int(1)
		}
		return Int(0)
	case Float:
		if f := float64(k); f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63 {
			return Int(f)
		}
	}
	return key
}

// Most dicts are small, and for those a scan is cheaper than a map.
const indexFrom = 8

func (d *Dict) find(hash Value) int {
	if d.index == nil {
		return slices.IndexFunc(d.entries, func(e entry) bool { return e.hash == hash })
	}
	if i, ok := d.index[hash]; ok {
		return i
	}
	return -1
}

func (d *Dict) put(e entry) {
	if i := d.find(e.hash); i >= 0 {
		d.entries[i].value = e.value
		return
	}
	d.entries = append(d.entries, e)
	if d.index != nil {
		d.index[e.hash] = len(d.entries) - 1
	} else {
		d.reindex()
	}
}

func (d *Dict) reindex() {
	d.index = nil
	if len(d.entries) < indexFrom {
		return
	}
	d.index = make(map[Value]int, len(d.entries))
	for i, e := range d.entries {
		d.index[e.hash] = i
	}
}

// lookup returns nil for a missing key.
func (d *Dict) lookup(hash Value) Value {
	if i := d.find(hash); i >= 0 {
		return d.entries[i].value
	}
	return nil
}
