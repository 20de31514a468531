package wire

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	// checkInterval is how long a caller waits before it asks whether an answer is still to come.
	checkInterval = 3 * time.Second
	checkTimeout  = 20 * time.Second

	stillServing Verb[string, bool] = "serving"
)

var (
	// ErrNoAnswer means that nobody is listening at the other end.
	ErrNoAnswer = errors.New("not connected")
	// ErrLost means that the other end was there, and is gone or has forgotten the request.
	ErrLost = errors.New("the connection was lost before the answer came; the request may or may not have been carried out")

	// ErrInterrupted means that the server stopped, or stopped leading, during an apply. The release itself may be fine.
	ErrInterrupted = errors.New("the apply was interrupted")

	// ErrUnchecked means that the node answers, and could not look at all that it was asked about.
	ErrUnchecked = errors.New("could not be checked")

	errReplaced = errors.New("another master has taken over")
)

// Verb is a kind of request, with the types that go each way.
type Verb[Request, Response any] string

// Handle answers the verb on c. It must be called before Listen. A response that comes with an error is sent with it.
func (v Verb[Request, Response]) Handle(c *Conn, answer func(ctx context.Context, peer mtls.Identity, request Request) (Response, error)) {
	c.handlers[string(v)] = func(ctx context.Context, peer mtls.Identity, msg *nats.Msg) ([]byte, error) {
		var request Request
		if err := c.open(ctx, peer, msg, c.requestLimit(string(v)), &request); err != nil {
			return nil, fmt.Errorf("reading the %s request: %w", v, err)
		}
		response, err := answer(ctx, peer, request)
		if err != nil && reflect.ValueOf(&response).Elem().IsZero() {
			return nil, err
		}
		body, marshalErr := json.Marshal(response)
		return body, cmp.Or(err, marshalErr)
	}
}

// Limit has c work on that many of a peer's requests of this kind at a time. The others wait, unread. It must be called before Listen.
func (v Verb[Request, Response]) Limit(c *Conn, atOnce int) {
	c.slots[string(v)] = NewSlots(atOnce)
}

// Ask is a peer's call to the master.
func (v Verb[Request, Response]) Ask(ctx context.Context, c *Conn, request Request) (Response, error) {
	response, err := v.Call(ctx, c, c.self, request)
	if errors.Is(err, ErrNoAnswer) {
		err = fmt.Errorf("the master is %w", err)
	}
	return response, err
}

// Call sends a request over the subjects of peer, and waits for the answer. An error may come with a partial one.
func (v Verb[Request, Response]) Call(ctx context.Context, c *Conn, peer mtls.Identity, request Request) (response Response, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	answer, err := c.call(ctx, peer, string(v), body)
	if err == nil {
		err = c.open(ctx, peer, answer, c.answerLimit(string(v)), &response)
	}
	return response, err
}

func (c *Conn) call(ctx context.Context, peer mtls.Identity, verb string, body []byte) (*nats.Msg, error) {
	if !c.Connected() {
		return nil, ErrNoAnswer
	}
	reply, answers := c.hear.prefix(peer)+inbox+rand.Text(), make(chan *nats.Msg, 1)
	c.mu.Lock()
	c.waiting[reply] = answers
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.waiting, reply)
		c.mu.Unlock()
	}()

	replaced := c.succession.next()
	if err := c.publish(peer, c.send.prefix(peer)+verb, reply, body, nil); err != nil {
		return nil, err
	}
	answer, err := c.await(ctx, peer, verb, reply, answers, replaced)
	if err != nil {
		return nil, err
	}
	if len(answer.Data) == 0 { // The broker's notice that nobody subscribes.
		return nil, ErrNoAnswer
	}
	return answer, nil
}

// await waits for as long as the other end says that it is working on the
// request. So an apply may take its time, and a peer that died does not.
// A paused master says nothing either way, so its successor is asked as soon as it is heard.
func (c *Conn) await(ctx context.Context, peer mtls.Identity, verb, reply string, answers chan *nats.Msg, replaced <-chan struct{}) (*nats.Msg, error) {
	for {
		select {
		case answer := <-answers:
			return answer, nil
		case <-c.closed:
			return nil, ErrLost
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer to %s: %w", verb, context.Cause(ctx))
		case <-replaced:
			if verb == string(stillServing) {
				return nil, errReplaced
			}
		case <-time.After(checkInterval):
		}
		if verb == string(stillServing) {
			continue
		}
		replaced = c.succession.next()
		check, cancel := context.WithTimeout(ctx, checkTimeout)
		serving, err := stillServing.Call(check, c, peer, reply)
		cancel()
		if !serving && !errors.Is(err, errReplaced) && len(answers) == 0 && ctx.Err() == nil {
			return nil, ErrLost
		}
	}
}
