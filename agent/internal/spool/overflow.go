package spool

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/reserve"
)

// reserveSize is room for over a thousand events.
const reserveSize = 1 << 20

// overflow is the events that could not get a file. They are in memory and, as far as they fit, in the reserve.
type overflow struct {
	file   *reserve.File
	events []audit.Event
	// saved counts the first events, which are in the reserve.
	saved int
	// gone is the last event that needs the reserve no more, because it was sent or got a file.
	gone audit.Link
}

// record is one of the reserve's. It has either field.
type record struct {
	Event *audit.Event `json:"event,omitempty"`
	Gone  audit.Link   `json:"gone,omitzero"`
}

// openOverflow leaves out the events up to filed, the last that has or had a file.
func openOverflow(path string, filed audit.Link) (*overflow, error) {
	file, records, err := reserve.Open(path, reserveSize)
	if err != nil {
		return nil, err
	}
	o := &overflow{file: file, gone: filed}
	for _, data := range records {
		var r record
		if err := json.Unmarshal(data, &r); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		if r.Event != nil {
			o.events = append(o.events, *r.Event)
		} else if r.Gone.Number > o.gone.Number {
			o.gone = r.Gone
		}
	}
	o.events = slices.DeleteFunc(o.events, func(event audit.Event) bool { return event.Number <= o.gone.Number })
	o.saved = len(o.events)
	return o, nil
}

// last is the end of the chain.
func (o *overflow) last() audit.Link {
	if len(o.events) == 0 {
		return o.gone
	}
	return o.events[len(o.events)-1].Link
}

// save writes to the reserve what is only in memory. It stops at the first that fails, so that a restart finds no hole in the chain.
func (o *overflow) save() error {
	for ; o.saved < len(o.events); o.saved++ {
		data, err := json.Marshal(record{Event: &o.events[o.saved]})
		if err == nil {
			err = o.file.Append(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// drop forgets the first event if it is this one, and says whether it was.
func (o *overflow) drop(event audit.Event) bool {
	if len(o.events) == 0 || o.events[0].ID != event.ID {
		return false
	}
	o.events, o.saved = o.events[1:], max(o.saved-1, 0)
	return true
}

// noteGone records that link and all before it need the reserve no more. If that is all that it holds, its space is used again.
func (o *overflow) noteGone(link audit.Link) error {
	if link.Number > o.gone.Number {
		o.gone = link
	}
	data, err := json.Marshal(record{Gone: audit.Link{Chain: o.gone.Chain, Number: o.gone.Number, Hash: o.gone.Hash}})
	if err != nil {
		return err
	}
	if o.saved > 0 {
		return o.file.Append(data)
	}
	return o.file.Replace(data)
}
