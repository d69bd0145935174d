package runtime

// The elements of an array are values, and those of an object are pairs of a key
// and a value, in order. A header comes before them. Several values may share
// the elements, each seeing as many as its size says. So the longest of them can
// grow in place without changing the others.
const (
	usedField     = 4  // how many elements there are
	capacityField = 8  // how many there is room for
	ownerField    = 12 // the draft that may change them in place, or 0
	tableField    = 16 // an object's hash table, or how often it was searched without one
	headerSize    = 16
)

func header(v Value, field int) int { return load32(address(v) - field) }

func setHeader(v Value, field, to int) { store32(address(v)-field, to) }

// elementBits is the log of the size of an element: 3 in an array, 4 in an object.
func elementBits(v Value) int { return 3 + kind(v) - kindArray }

func itemAt(array Value, i int) int { return address(array) + i<<3 }

func item(array Value, i int) Value { return load(itemAt(array, i)) }

func key(object Value, i int) Value { return load(address(object) + i<<4) }

func member(object Value, i int) Value { return load(address(object) + i<<4 + 8) }

func elementAt(v Value, i int) int { return address(v) + (i+1)<<elementBits(v) - 8 }

// Element returns the value of element i of an array or an object.
func Element(v Value, i int) Value { return load(elementAt(v, i)) }

// KeyAt returns the index or the key of element i.
func KeyAt(v Value, i int) Value {
	if kind(v) == kindArray {
		return count(i)
	}
	return key(v, i)
}

// newContainer returns a container whose first size elements are still to be set.
func newContainer(kind, size, capacity int) Value {
	if capacity > maxSize>>4 {
		GiveUp()
	}
	room := headerSize + capacity<<elementBits(Value(kind))
	reserve(room)
	v := newValue(kind, top+headerSize, size)
	top += room
	store64(address(v)-headerSize, 0)
	setHeader(v, usedField, size)
	setHeader(v, capacityField, capacity)
	return v
}

func newArray(size int) Value { return newContainer(kindArray, size, size) }

// NewObject returns an object whose members are still to be set with [SetMember].
func NewObject(size int) Value { return newContainer(kindObject, size, size) }

// SetMember sets member i of a new object.
//
//wasm:inline
func SetMember(object Value, i int, key, value Value) {
	store(address(object)+i<<4, key)
	store(address(object)+i<<4+8, value)
}

// clone copies a container into one with room for more elements.
func clone(v Value, more int) Value {
	twin := newContainer(kind(v), Size(v), Size(v)+more)
	if Size(v) > 0 {
		copyBytes(address(twin), address(v), Size(v)<<elementBits(v))
	}
	return twin
}

// extend returns v with more elements, which are still to be set.
func extend(v Value, more int) Value {
	size := Size(v)
	if header(v, usedField) != size || header(v, capacityField) < size+more {
		v = clone(v, size+more+1)
	}
	setHeader(v, usedField, size+more)
	return v + Value(more)<<4
}

// Push returns an array with one more item.
func Push(array, v Value) Value {
	size := Size(array)
	if header(array, usedField) != size || header(array, capacityField) == size {
		array = clone(array, size+4)
	}
	setHeader(array, usedField, size+1)
	store(itemAt(array, size), v)
	return array + 1<<4
}

func concatenate(a, b Value) Value {
	if Size(b) == 0 {
		return a
	}
	sum := extend(a, Size(b))
	copyBytes(itemAt(sum, Size(a)), address(b), Size(b)<<3)
	return sum
}

// addMember returns an object with a key that it did not have.
func addMember(object, key, value Value) Value {
	object = extend(object, 1)
	SetMember(object, Size(object)-1, key, value)
	return object
}

// Put sets a key of an object that nothing else can see yet.
func Put(object, key, value Value) Value {
	i := find(object, key)
	if i < 0 {
		return addMember(object, key, value)
	}
	store(elementAt(object, i), value)
	return object
}

// A small object is searched from end to end. A large one gets a hash table once
// it has been searched a few times.
const (
	smallObject    = 24
	searchesToHash = 4
)

// find returns the position of a key, or -1.
func find(object, wanted Value) int {
	if Size(object) > smallObject {
		searches := header(object, tableField)
		if searches >= searchesToHash {
			return findInTable(object, wanted)
		}
		setHeader(object, tableField, searches+1)
	}
	// Most keys are told apart by their size and their first eight bytes.
	first, mask := load64(address(wanted)), uint64(1<<64-1)
	if Size(wanted) < 8 {
		mask = lowBytes(Size(wanted))
	}
	for i := range Size(object) {
		name := key(object, i)
		if int(name) == int(wanted) && (load64(address(name))^first)&mask == 0 && (Size(name) <= 8 || sameText(name, wanted)) {
			return i
		}
	}
	return -1
}

// findInTable is find by a hash table. The table starts with its mask and how
// many keys it holds, and each slot is a position plus one.
func findInTable(object, wanted Value) int {
	table := header(object, tableField)
	if table == searchesToHash {
		slots := 64
		for slots < 2*header(object, capacityField) {
			slots *= 2
		}
		table = allocate(8 + slots<<2)
		fill(table, 0, 8+slots<<2)
		store32(table, slots-1)
		setHeader(object, tableField, table)
	}
	for i := load32(table + 4); i < Size(object); i++ {
		store32(slotFor(table, object, key(object, i)), i+1)
		store32(table+4, i+1)
	}
	if i := load32(slotFor(table, object, wanted)) - 1; i < Size(object) {
		return i
	}
	return -1
}

// slotFor returns the slot that has a key, or the free one where it belongs.
func slotFor(table int, object, wanted Value) int {
	for i := hash(wanted); ; i++ {
		slot := table + 8 + (i&load32(table))<<2
		if load32(slot) == 0 || sameText(key(object, load32(slot)-1), wanted) {
			return slot
		}
	}
}

func hash(text Value) int {
	const mixer = 0x9e3779b97f4a7c15
	var sum uint64
	for i := 0; i < Size(text); i += 8 {
		word := load64(address(text) + i)
		if left := Size(text) - i; left < 8 {
			word &= lowBytes(left)
		}
		sum = (sum ^ word) * mixer
		sum ^= sum >> 32
	}
	return int(sum * mixer >> 32)
}

// Field is .name.
func Field(v, name Value) Value {
	if kind(v) == kindObject {
		if i := find(v, name); i >= 0 {
			return member(v, i)
		}
	} else if v != Null {
		return Failed
	}
	return Null
}

// Index is .[at].
func Index(v, at Value) Value {
	switch {
	case IsString(at):
		return Field(v, at)
	case IsContainer(at) || IsString(v) && isNumber(at):
		return GiveUp()
	case !isNumber(at):
		return Failed
	case kind(v) == kindArray:
		if i := position(v, at); uint(i) < uint(Size(v)) {
			return item(v, i)
		}
	case v != Null:
		return Failed
	}
	return Null
}

// Item is one place of a pattern such as [$a, $b].
func Item(v Value, i int64) Value {
	if IsString(v) {
		return Failed
	}
	return Index(v, Int(i))
}

// position turns an index into one from the start. It may be out of range.
func position(array, index Value) int {
	i := toIndex(index)
	if i < 0 {
		i += Size(array)
	}
	return i
}

// Slice is .[from:to].
func Slice(v, from, to Value) Value {
	size := Size(v)
	switch {
	case v == Null:
		return Null
	case IsString(v):
		size = characters(v)
	case kind(v) != kindArray:
		return Failed
	}
	if from != Null && !isNumber(from) || to != Null && !isNumber(to) {
		return Failed
	}
	start := bound(from, 0, 0, size)
	end := bound(to, size, start, size)
	if IsString(v) {
		return part(v, offset(v, start), offset(v, end))
	}
	return subarray(v, start, end)
}

func subarray(array Value, start, end int) Value {
	return clone(newValue(kindArray, itemAt(array, start), end-start), 0)
}

// bound turns one end of a slice into a position from least to size.
func bound(index Value, ifNull, least, size int) int {
	if index == Null {
		return ifNull
	}
	if index = numeric(index); floor(float(index)) != float(index) {
		GiveUp()
	}
	i := toIndex(index)
	if i < 0 {
		i += size
	}
	if i < least {
		return least
	}
	if i > size {
		return size
	}
	return i
}

// Has is has.
func Has(v, key Value) Value {
	switch {
	case kind(v) == kindObject && IsString(key):
		return Bool(find(v, key) >= 0)
	case kind(v) == kindArray && isNumber(key):
		return Bool(uint(toIndex(key)) < uint(Size(v)))
	case v == Null:
		return False
	}
	return Failed
}
