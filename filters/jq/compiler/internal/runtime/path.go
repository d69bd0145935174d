package runtime

// A path is an array of keys and indexes.
//
// A draft is a value under assignment or deletion. It copies each container on
// the way to a change once, marks it as its own, and from then on changes it in
// place, so that n changes cost in proportion to n. All errors here are left to
// gojq.

// drafts counts the drafts of a run.
var drafts int

// NewDraft returns a number that marks no container yet.
func NewDraft() int {
	drafts++
	return drafts
}

// Owns reports whether a draft may change v in place.
func Owns(draft int, v Value) bool { return IsContainer(v) && header(v, ownerField) == draft }

//wasm:inline
func own(draft int, v Value) Value {
	if header(v, ownerField) != draft {
		v = clone(v, 0)
		setHeader(v, ownerField, draft)
	}
	return v
}

// GetPath is getpath.
func GetPath(v, path Value) Value {
	if kind(path) != kindArray {
		return Failed
	}
	for i := 0; i < Size(path) && v != Failed; i++ {
		v = Index(v, item(path, i))
	}
	return v
}

// locate returns the position that a step of a path names in v. One that is not
// there yet is Size(v) or more, and one before the start of an array is negative.
func locate(v, step Value) int {
	switch {
	case kind(v) == kindObject && IsString(step):
		if i := find(v, step); i >= 0 {
			return i
		}
	case kind(v) == kindArray && isNumber(step):
		return position(v, step)
	default:
		GiveUp()
	}
	return Size(v)
}

// SetPath returns v with value at the steps of path from depth on.
func SetPath(draft int, v, path Value, depth int, value Value) Value {
	if kind(path) != kindArray {
		GiveUp()
	}
	if depth == Size(path) {
		return value
	}
	step := item(path, depth)
	if v == Null && IsString(step) {
		v = EmptyObject
	} else if v == Null {
		v = EmptyArray
	}
	i := locate(v, step)
	if uint(i) < uint(Size(v)) {
		v = own(draft, v)
		store(elementAt(v, i), SetPath(draft, Element(v, i), path, depth+1, value))
		return v
	}
	if i != Size(v) {
		GiveUp()
	}
	// Growing needs no copy, but what is then set in place must be a copy too.
	owned := header(v, ownerField) == draft
	if value = SetPath(draft, Null, path, depth+1, value); kind(v) == kindArray {
		v = Push(v, value)
	} else {
		v = addMember(v, step, value)
	}
	if owned {
		setHeader(v, ownerField, draft)
	}
	return v
}

// DeletePaths is delpaths. It marks all first, so that no index shifts.
func DeletePaths(v, paths Value) Value {
	if kind(paths) != kindArray {
		GiveUp()
	}
	draft := NewDraft()
	for i := range Size(paths) {
		if kind(item(paths, i)) != kindArray {
			GiveUp()
		}
		v = markDeleted(draft, v, item(paths, i), 0)
	}
	if v == Absent {
		return Null
	}
	return sweep(draft, v)
}

func markDeleted(draft int, v, path Value, depth int) Value {
	if depth == Size(path) {
		return Absent
	}
	if v == Null || v == Absent {
		return v
	}
	if i := locate(v, item(path, depth)); uint(i) < uint(Size(v)) {
		v = own(draft, v)
		store(elementAt(v, i), markDeleted(draft, Element(v, i), path, depth+1))
	}
	return v
}

func sweep(draft int, v Value) Value {
	if !Owns(draft, v) {
		return v
	}
	kept := 0
	for i := range Size(v) {
		element := Element(v, i)
		if element == Absent {
			continue
		}
		if IsContainer(element) {
			element = sweep(draft, element)
		}
		if kind(v) == kindObject {
			store(elementAt(v, kept)-8, key(v, i))
		}
		store(elementAt(v, kept), element)
		kept++
	}
	setHeader(v, usedField, kept)
	setHeader(v, tableField, 0)
	return newValue(kind(v), address(v), kept)
}

// Descendants appends v and all that is in it to list, each after its path. With
// Absent as the path of v, it appends the values alone.
func Descendants(list, v, path Value) Value {
	if path != Absent {
		list = Push(list, path)
	}
	list = Push(list, v)
	for i := range children(v) {
		below := Absent
		if path != Absent {
			below = Push(path, KeyAt(v, i))
		}
		list = Descendants(list, Element(v, i), below)
	}
	return list
}
