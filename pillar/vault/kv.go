package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// ErrNoSecret means that nothing is stored at a path. A deleted secret is a different error.
var ErrNoSecret = errors.New("there is no secret")

// ErrDenied means that the token's policy does not allow something.
var ErrDenied = errors.New("permission denied")

// Data is the content of a secret, as Vault's JSON has it.
type Data map[string]any

// Encode gives the JSON fields of a struct.
func Encode(fields any) (data Data, err error) {
	text, err := json.Marshal(fields)
	if err == nil {
		err = json.Unmarshal(text, &data)
	}
	return data, err
}

// Decode is the reverse. Its error may quote the data.
func (d Data) Decode(fields any) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, fields)
}

// Text returns the string under keys, each of which goes one level deeper.
func (d Data) Text(keys ...string) (secret.Text, error) {
	var value any = map[string]any(d)
	name := strings.Join(keys, ":")
	for _, key := range keys {
		level, _ := value.(map[string]any)
		var found bool
		if value, found = level[key]; !found {
			return secret.Text{}, fmt.Errorf("there is no key %q", name)
		}
	}
	text, ok := value.(string)
	if !ok {
		return secret.Text{}, fmt.Errorf("the value of %q is not a string", name)
	}
	return secret.NewText(text), nil
}

// View reads each path once, so that the values taken from one secret are of one version. It is for one goroutine.
// Mounts are not remembered for longer either: on a mount that became KV version 1, a write would skip check-and-set.
type View struct {
	client *Client
	mounts []mount
	read   map[string]reading
}

type reading struct {
	data    Data
	version Version
	err     error
}

// mount is a KV secrets engine. Its path ends in a slash.
type mount struct {
	path      string
	versioned bool
}

func (m mount) apiPath(path string) string {
	if m.versioned {
		return m.path + "data/" + strings.TrimPrefix(path, m.path)
	}
	return path
}

// View starts a fresh look at Vault.
func (c *Client) View() *View { return &View{client: c, read: map[string]reading{}} }

// Read returns the secret at a clean path, written as for `vault kv get`.
func (v *View) Read(ctx context.Context, path string) (Data, error) {
	result, known := v.read[path]
	if !known {
		result.data, result.err = v.fetch(ctx, path, &result.version)
		v.read[path] = result
	}
	return result.data, result.err
}

func (v *View) fetch(ctx context.Context, path string, version *Version) (Data, error) {
	engine, err := v.mountOf(ctx, path)
	if err != nil {
		return nil, err
	}
	answer, err := v.client.request(ctx, engine.apiPath(path), nil)
	if err != nil {
		return nil, explainRead(err, engine, path)
	}
	data := answer.Data
	if engine.versioned {
		if metadata, _ := data["metadata"].(map[string]any); Data(metadata).Decode(version) != nil {
			return nil, errors.New("the answer does not say which version it holds")
		}
		data, _ = data["data"].(map[string]any)
	}
	if data == nil {
		return nil, errors.New("the answer holds no data")
	}
	return data, nil
}

func explainRead(err error, engine mount, path string) error {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return err
	case refused.status == http.StatusNotFound && refused.data["metadata"] != nil:
		return errors.New("the secret was deleted; bring it back with `vault kv undelete`, or put a new version")
	case refused.status != http.StatusForbidden && (refused.status != http.StatusNotFound || refused.reasons != ""):
		return err
	case engine.versioned && strings.HasPrefix(path, engine.path+"data/"):
		return errors.New("it cannot be read; write the path as for `vault kv get`, without data/")
	case refused.status == http.StatusForbidden:
		return fmt.Errorf("%w; the token's policy needs read on %s", ErrDenied, engine.apiPath(path))
	}
	return ErrNoSecret
}

// mountOf also keeps a path in the pillar from reaching any part of Vault but a KV engine.
func (v *View) mountOf(ctx context.Context, path string) (mount, error) {
	for _, known := range v.mounts {
		if strings.HasPrefix(path, known.path) {
			return known, nil
		}
	}
	answer, err := v.client.request(ctx, "sys/internal/ui/mounts/"+path, nil)
	if isDenial(err) {
		return mount{}, errors.New("permission denied, or no secrets engine is mounted there; check the path, the namespace and the token's policy")
	}
	if err != nil {
		return mount{}, err
	}
	options, _ := answer.Data["options"].(map[string]any)
	found := mount{versioned: options["version"] == "2"}
	found.path, _ = answer.Data["path"].(string)
	if kind := answer.Data["type"]; kind != "kv" && kind != "generic" {
		return mount{}, fmt.Errorf("it is in an engine of type %v, and only KV engines are read", kind)
	}
	if found.path == "" || !strings.HasPrefix(path, found.path) {
		return mount{}, fmt.Errorf("it is not a secret below the mount %q; a namespace belongs in vault.namespace", found.path)
	}
	v.mounts = append(v.mounts, found)
	return found, nil
}
