package runtime

// KeysInOrder is keys_unsorted.
func KeysInOrder(v Value) Value {
	if !IsContainer(v) {
		return Failed
	}
	keys := newArray(Size(v))
	for i := range Size(v) {
		store(itemAt(keys, i), KeyAt(v, i))
	}
	return keys
}

// Keys is keys.
func Keys(v Value) Value {
	keys := KeysInOrder(v)
	if kind(v) == kindObject {
		return SortBy(keys, keys)
	}
	return keys
}

// ToEntries is to_entries.
func ToEntries(v Value) Value {
	if !IsContainer(v) {
		return Failed
	}
	entries := newArray(Size(v))
	for i := range Size(v) {
		entry := NewObject(2)
		SetMember(entry, 0, Text("key"), KeyAt(v, i))
		SetMember(entry, 1, Text("value"), Element(v, i))
		store(itemAt(entries, i), entry)
	}
	return entries
}

// FromEntries is from_entries.
func FromEntries(entries Value) Value {
	if !IsContainer(entries) {
		return Failed
	}
	object := newContainer(kindObject, 0, Size(entries))
	for i := range Size(entries) {
		entry := Element(entries, i)
		name := Field(entry, Text("key"))
		if !Truthy(name) {
			name = Or(Or(Field(entry, Text("Key")), Field(entry, Text("name"))), Field(entry, Text("Name")))
		}
		if !IsString(name) {
			return Failed
		}
		if at := find(entry, Text("value")); at >= 0 {
			object = Put(object, name, member(entry, at))
		} else {
			object = Put(object, name, Field(entry, Text("Value")))
		}
	}
	return object
}

// Or is // on two values.
func Or(a, b Value) Value {
	if Truthy(a) {
		return a
	}
	return b
}

// Sum is add.
func Sum(v Value) Value {
	if !IsContainer(v) {
		return Failed
	}
	sum := Null
	for i := 0; i < Size(v) && sum != Failed; i++ {
		switch element := Element(v, i); {
		case sum == Null && kind(element) == kindObject:
			sum = clone(element, 0)
		case both(sum, element, kindObject):
			for j := range Size(element) {
				sum = Put(sum, key(element, j), member(element, j))
			}
		default:
			sum = Add(sum, element)
		}
	}
	return sum
}

// Reverse is reverse.
func Reverse(v Value) Value {
	if v != Null && kind(v) != kindArray {
		return Failed
	}
	reversed := newArray(Size(v))
	for i := range Size(v) {
		store(itemAt(reversed, Size(v)-1-i), item(v, i))
	}
	return reversed
}

// Flatten is flatten.
func Flatten(v, depth Value) Value {
	if !IsContainer(v) {
		return Failed
	}
	if kind(depth) != kindInt || depth < 0 {
		GiveUp()
	}
	return appendFlat(EmptyArray, v, toIndex(depth))
}

func appendFlat(flat, v Value, depth int) Value {
	for i := range Size(v) {
		if element := Element(v, i); kind(element) == kindArray && depth > 0 {
			flat = appendFlat(flat, element, depth-1)
		} else {
			flat = Push(flat, element)
		}
	}
	return flat
}

// Refill gives each element of v the first item of the array in the same place
// of fillings, and drops it if that is empty.
func Refill(v, fillings Value) Value {
	refilled := newContainer(kind(v), 0, Size(v))
	for i := range Size(v) {
		switch filling := item(fillings, i); {
		case kind(v) == kindArray:
			refilled = concatenate(refilled, filling)
		case Size(filling) > 0:
			refilled = addMember(refilled, key(v, i), item(filling, 0))
		}
	}
	return refilled
}

// InRange reports whether range goes on to n.
func InRange(n, end, step Value) bool {
	if !isNumber(n) || !isNumber(end) || !isNumber(step) {
		GiveUp()
	}
	direction, order := Compare(step, Int(0)), Compare(n, end)
	return direction > 0 && order < 0 || direction < 0 && order > 0
}
