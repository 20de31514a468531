package states

// link says that one holder of a right gave it to another, with the option to pass it on.
type link[K comparable] struct{ from, to K }

// chains maps a holder to the length of the shortest chain of grants that gave it the grant option.
type chains[K comparable] map[K]int

func newChains[K comparable](links []link[K]) chains[K] {
	given, onward := map[K]bool{}, map[K][]K{}
	for _, l := range links {
		if l.from != l.to {
			given[l.to], onward[l.from] = true, append(onward[l.from], l.to)
		}
	}
	var queue []K
	for holder := range onward {
		if !given[holder] {
			queue = append(queue, holder)
		}
	}
	c := chains[K]{}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, next := range onward[queue[0]] {
			if c[next] == 0 {
				c[next], queue = c[queue[0]]+1, append(queue, next)
			}
		}
	}
	return c
}

// rank orders revocations, lowest first, so that each grantor still has its
// option when its turn comes, even where options went round in a circle. It is at most 1.
func (c chains[K]) rank(l link[K]) int {
	if l.from == l.to {
		return 1 - 2*c[l.from]
	}
	return -2 * c[l.from]
}
