package disk_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/disk"
)

const mib = 1 << 20

func TestADiskIsFullBeforeItsLastByte(t *testing.T) {
	for _, c := range []struct {
		space disk.Space
		ratio float64
		why   string
	}{
		{disk.Space{Free: 1000 * mib}, 0, ""},
		{disk.Space{Used: 900 * mib, Free: 164 * mib}, 0.9, ""},
		{disk.Space{Used: 900 * mib, Free: 64 * mib}, 1, ""},
		{disk.Space{Used: 900 * mib, Free: 64*mib - 1, Place: "/data"}, 1, "/data has less than 64 MiB free"},
		{disk.Space{Free: 1000 * mib, NoFiles: true, Place: "/data"}, 1, "/data has run out of inodes"},
		{disk.Space{}, 1, "less than"},
	} {
		err := c.space.Room()
		if c.space.Ratio() != c.ratio || errors.Is(err, disk.ErrFull) != (c.why != "") || !strings.Contains(fmt.Sprint(err), c.why) {
			t.Errorf("%#v has the ratio %v and gives %v; want %v and %q", c.space, c.space.Ratio(), err, c.ratio, c.why)
		}
	}
}

func TestAClusterIsFullWhenItsMajorityIsAtRisk(t *testing.T) {
	roomy, low := disk.Space{Free: 1000 * mib}, disk.Space{}
	for name, c := range map[string]struct {
		spaces  []disk.Space
		servers int
		full    bool
	}{
		"nothing is known":          {nil, 3, false},
		"two are down":              {[]disk.Space{roomy}, 3, false},
		"one is full":               {[]disk.Space{roomy, low, roomy}, 3, false},
		"one is full, and one down": {[]disk.Space{roomy, low}, 3, true},
		"two are full":              {[]disk.Space{low, low, roomy}, 3, true},
		"two of five are full":      {[]disk.Space{low, low, roomy, roomy, roomy}, 5, true},
	} {
		if err := disk.ClusterRoom(c.spaces, c.servers); errors.Is(err, disk.ErrFull) != c.full {
			t.Errorf("%s: %v", name, err)
		}
	}
}
