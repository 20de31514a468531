package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const postTimeout = 30 * time.Second

// NewClient follows no redirect, since that would hand the message to another host.
func NewClient() *http.Client {
	return &http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// post tries once. Its errors hold neither the address nor anything that the server wrote.
func post(ctx context.Context, client *http.Client, hook Hook, m *message) error {
	address, key, err := hook.read()
	if err != nil {
		return err
	}
	body, header, err := m.encode(hook.Format, key)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the address is not valid")
	}
	request.Header = header
	response, err := client.Do(request)
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	} else if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	} else if err != nil {
		return errors.New("the server did not answer in time, or the connection broke")
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
		return errors.Join(err, backoff.RetryAfter(min(seconds, int(time.Hour.Seconds()))))
	}
	return err
}
