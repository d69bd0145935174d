package runtime

// The functions here take an array, and another with the key of each item.

// OnlyArray returns the input of a function such as sort_by, or Failed.
func OnlyArray(v Value) Value {
	switch kind(v) {
	case kindArray:
		return v
	case kindObject:
		GiveUp() // gojq computes the keys before it fails
	}
	return Failed
}

// paired returns pairs of a key and an item, laid out like an object. Keys that
// are all arrays of one value lose their brackets, and numbers are parsed once.
func paired(items, keys Value) Value {
	single := true
	for i := range Size(keys) {
		single = single && int(item(keys, i)) == 1<<4|kindArray
	}
	pairs := NewObject(Size(items))
	for i := range Size(items) {
		key := item(keys, i)
		if single {
			key = item(key, 0)
		}
		SetMember(pairs, i, parsed(key), item(items, i))
	}
	return pairs
}

// sortedPairs is a merge sort, which keeps equal keys in their order.
func sortedPairs(items, keys Value) Value {
	size := Size(items)
	from, to := paired(items, keys), NewObject(size)
	for width := 1; width < size; width *= 2 {
		for start := 0; start < size; start += 2 * width {
			mergeRuns(to, from, start, least(start+width, size), least(start+2*width, size))
		}
		from, to = to, from
	}
	return from
}

func least(a, b int) int {
	if a < b {
		return a
	}
	return b
}

func mergeRuns(to, from Value, start, middle, end int) {
	left, right := start, middle
	for i := start; i < end; i++ {
		next := left
		if left == middle || right < end && Compare(key(from, right), key(from, left)) < 0 {
			next = right
			right++
		} else {
			left++
		}
		SetMember(to, i, key(from, next), member(from, next))
	}
}

func membersOf(pairs Value, start, end int) Value {
	array := newArray(end - start)
	for i := start; i < end; i++ {
		store(itemAt(array, i-start), member(pairs, i))
	}
	return array
}

// SortBy is sort_by.
func SortBy(items, keys Value) Value { return membersOf(sortedPairs(items, keys), 0, Size(items)) }

// GroupBy is group_by.
func GroupBy(items, keys Value) Value {
	pairs, groups, start := sortedPairs(items, keys), EmptyArray, 0
	for end := 1; end <= Size(pairs); end++ {
		if end == Size(pairs) || !Equal(key(pairs, start), key(pairs, end)) {
			groups, start = Push(groups, membersOf(pairs, start, end)), end
		}
	}
	return groups
}

// MinBy is min_by, which gives the first of equal items.
func MinBy(items, keys Value) Value { return extreme(paired(items, keys), true) }

// MaxBy is max_by, which gives the last of equal items.
func MaxBy(items, keys Value) Value { return extreme(paired(items, keys), false) }

func extreme(pairs Value, smallest bool) Value {
	if Size(pairs) == 0 {
		return Null
	}
	best := 0
	for i := 1; i < Size(pairs); i++ {
		if Compare(key(pairs, best), key(pairs, i)) > 0 == smallest {
			best = i
		}
	}
	return member(pairs, best)
}
