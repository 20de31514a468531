package approval

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/states"
)

func TestTheCreditsOfALargeReleaseFitTheStore(t *testing.T) {
	many := slices.Repeat([]string{"user.hr_" + strings.Repeat("x", 50)}, 20_000)
	creditOf := shorten(bundle.Credits{{Team: "shop", Addresses: []string{"user.shop_app"}}, {Team: "hr", Addresses: many}}, 1+len(many)).Index()
	for name, team := range map[string]string{"shop_app": "shop", "hr_any": "hr"} {
		if credit := creditOf(states.Address{Type: states.TypeUser, Name: name}); credit == nil || credit.Team != team {
			t.Errorf("%s is credited to %+v", name, credit)
		}
	}
	if credits := shorten(bundle.Credits{{Addresses: many}, {Addresses: many}}, 2*len(many)); credits != nil {
		t.Errorf("%d credits are kept, which the store cannot take", len(credits))
	}
}
