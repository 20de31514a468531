package store

import (
	"slices"
	"testing"
)

func TestGroupsFollowWrites(t *testing.T) {
	table := &Table[string]{records: map[string]string{"1": "apple", "2": "banana"}}
	groups := table.GroupBy(func(record string) string { return record[:1] })
	table.remember("3", new("avocado"))
	table.remember("1", new("cherry"))
	table.remember("4", new("cranberry"))
	table.remember("2", nil)
	table.remember("never there", nil)

	for group, want := range map[string][]string{"a": {"avocado"}, "b": nil, "c": {"cherry", "cranberry"}} {
		if got := slices.Sorted(slices.Values(groups.Get(group))); !slices.Equal(got, want) {
			t.Errorf("group %s has %q, want %q", group, got, want)
		}
	}
	if got := slices.Sorted(slices.Values(groups.Names())); !slices.Equal(got, []string{"a", "c"}) {
		t.Errorf("the groups are %q", got)
	}
}
