package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
)

var errChanged = errors.New("it has changed since it was read")

// Version is one state of a secret. The number is 0 where there is no secret, and on KV version 1.
type Version struct {
	Number  int       `json:"version"`
	Created time.Time `json:"created_time"`
}

// Version gives that of what Read found at a path.
func (v *View) Version(path string) Version { return v.read[path].version }

// Update replaces what Read found at a path, unless that has changed since.
func (v *View) Update(ctx context.Context, path string, data Data) error {
	version := v.Version(path).Number
	if err := v.write(ctx, path, data, version); err != nil {
		return err
	}
	v.read[path] = reading{data: data, version: Version{Number: version + 1}}
	return nil
}

// Stage makes Read give data for a path that it has read before, and tells whether that is a change. Only Update stores it.
func (v *View) Stage(path string, data Data) (changed bool) {
	found := v.read[path]
	v.read[path] = reading{data: data, version: found.version}
	return !reflect.DeepEqual(found.data, data)
}

// MayUpdate tests the right to write, with a write that check-and-set always refuses. That needs no other right.
func (v *View) MayUpdate(ctx context.Context, path string) error {
	data, err := v.Read(ctx, path)
	if err == nil {
		err = v.write(ctx, path, data, 0)
	}
	if errors.Is(err, errChanged) {
		return nil
	}
	return err
}

func (v *View) write(ctx context.Context, path string, data Data, over int) error {
	engine, err := v.mountOf(ctx, path)
	if err != nil {
		return err
	}
	if !engine.versioned {
		return fmt.Errorf("%s is KV version 1, which has no check-and-set; run `vault kv enable-versioning %[1]s`", engine.path)
	}
	_, err = v.client.request(ctx, engine.apiPath(path), map[string]any{"options": map[string]int{"cas": over}, "data": data})
	if isDenial(err) {
		return fmt.Errorf("%w; the token's policy needs create and update on %s", ErrDenied, engine.apiPath(path))
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusBadRequest && strings.Contains(refused.reasons, "check-and-set") {
		return errChanged
	}
	return err
}
