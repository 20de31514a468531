package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// contentID is long enough that another change does not begin with it by chance.
var contentID = regexp.MustCompile(`^[0-9a-f]{8,64}$`)

// contents are the IDs given with --content, each the start of a change's content.
type contents []string

func parseContents(given []string) (ids contents, _ error) {
	for _, text := range given {
		id := strings.ToLower(strings.TrimSpace(text))
		if !contentID.MatchString(id) {
			return nil, fmt.Errorf("--content %.80q: give the ID that follows Content in the plan, or at least its first 8 characters", text)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// choose keeps the changes that the IDs name, or all if there is no ID. If an ID matches no change, nothing is approved.
func choose[Change any](ids contents, waiting []Change, content func(Change) string) ([]Change, error) {
	if len(ids) == 0 {
		return waiting, nil
	}
	for _, id := range ids {
		if !slices.ContainsFunc(waiting, func(c Change) bool { return strings.HasPrefix(content(c), id) }) {
			return nil, fmt.Errorf("the approval is stale: no change with the content %s waits, and nothing was approved; look at the change again", id)
		}
	}
	return slices.DeleteFunc(waiting, func(c Change) bool {
		return !slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(content(c), id) })
	}), nil
}
