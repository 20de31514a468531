package forge

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"strings"
)

const (
	perPage  = 100
	maxPages = 50
)

var nextLink = regexp.MustCompile(`<([^>]*)>[^<]*;\s*rel="?next\b`)

// list reads all pages. A list that was cut short could hide an author or an objection, so it is an error.
func list[T any](ctx context.Context, a *api, path string) ([]T, error) {
	var all []T
	for item, err := range each[T](ctx, a, path) {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// each yields the items of a list, and reads no further page than is needed.
func each[T any](ctx context.Context, a *api, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		address := fmt.Sprintf("%s%s%sper_page=%d", a.root, path, separator, perPage)
		for range maxPages {
			var page []T
			var err error
			if address, err = a.fetch(ctx, address, &page); err != nil {
				yield(none, located(path, err))
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			if address == "" {
				return
			}
		}
		yield(none, located(path, fmt.Errorf("the list has more than %d pages", maxPages)))
	}
}

func (a *api) nextPage(response *http.Response) (string, error) {
	link := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	next, err := response.Request.URL.Parse(link[1])
	if err != nil {
		return "", errElsewhere
	}
	return next.String(), a.checkOrigin(next)
}
