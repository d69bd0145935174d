package runtime

// Add is +.
func Add(a, b Value) Value {
	switch {
	case a == Null:
		return parsed(b)
	case b == Null:
		return parsed(a)
	case both(a, b, kindString):
		start := top
		if address(a)+Size(a) == top { // it was made last, so it can grow where it is
			start = address(a)
		} else {
			writeText(a)
		}
		writeText(b)
		return TextFrom(start)
	case both(a, b, kindArray):
		return concatenate(a, b)
	case both(a, b, kindObject):
		return merge(a, b, false)
	}
	return calculate(a, '+', b)
}

// merge copies a only if one of its keys changes.
func merge(a, b Value, deep bool) Value {
	copied := false
	for i := range Size(b) {
		value := member(b, i)
		at := find(a, key(b, i))
		if at < 0 {
			a = addMember(a, key(b, i), value)
			continue
		}
		if deep && both(member(a, at), value, kindObject) {
			value = merge(member(a, at), value, true)
		}
		if !copied {
			a, copied = clone(a, Size(b)-i-1), true
		}
		store(elementAt(a, at), value)
	}
	return a
}

// Subtract is -.
func Subtract(a, b Value) Value {
	if !both(a, b, kindArray) {
		return calculate(a, '-', b)
	}
	left := EmptyArray
next:
	for i := range Size(a) {
		for j := range Size(b) {
			if Equal(item(a, i), item(b, j)) {
				continue next
			}
		}
		left = Push(left, item(a, i))
	}
	return left
}

// Multiply is *.
func Multiply(a, b Value) Value {
	if both(a, b, kindObject) {
		return merge(a, b, true)
	}
	if IsString(a) || IsString(b) {
		GiveUp()
	}
	return calculate(a, '*', b)
}

// Divide is /.
func Divide(a, b Value) Value {
	if both(a, b, kindString) {
		return Split(a, b)
	}
	return calculate(a, '/', b)
}

// Modulo is %.
func Modulo(a, b Value) Value { return calculate(a, '%', b) }

// Equal is ==.
func Equal(a, b Value) bool {
	if IsString(a) || IsString(b) {
		return sameText(a, b)
	}
	return Compare(a, b) == 0
}

// rank is the place of v's type in jq's order.
func rank(v Value) int {
	if isNumber(v) {
		return kindInt
	}
	if kind(v) > kindObject {
		GiveUp()
	}
	return kind(v)
}

func sign(less, more bool) int { return oneIf(more) - oneIf(less) }

// Compare returns a number that is negative if a comes before b, and zero if
// they are equal.
func Compare(a, b Value) int {
	switch {
	case both(a, b, kindInt):
		return sign(a < b, a > b)
	case both(a, b, kindString):
		return compareText(a, b)
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b)
	case both(a, b, kindArray):
		for i := 0; i < Size(a) && i < Size(b); i++ {
			if order := Compare(item(a, i), item(b, i)); order != 0 {
				return order
			}
		}
		return Size(a) - Size(b)
	case both(a, b, kindObject):
		keys := Keys(a)
		order := Compare(keys, Keys(b))
		for i := 0; order == 0 && i < Size(keys); i++ {
			order = Compare(Field(a, item(keys, i)), Field(b, item(keys, i)))
		}
		return order
	}
	return rank(a) - rank(b)
}

func compareNumbers(a, b Value) int {
	if !both(a, b, kindFloat) {
		a, b = parsed(a), parsed(b)
	}
	switch {
	case both(a, b, kindInt):
		return sign(a < b, a > b)
	case kind(a) != kindDigits && kind(b) != kindDigits:
		x, y := float(a), float(b)
		return sign(x < y, x > y)
	case kind(a) == kindFloat || kind(b) == kindFloat:
		GiveUp()
	case kind(a) != kindDigits:
		return -compareNumbers(b, a)
	}
	// Now a is a large integer, such as a 64-bit id, and b is an integer.
	order := 1
	if kind(b) == kindDigits && isNegative(a) == isNegative(b) {
		if order = Size(a) - Size(b); order == 0 {
			order = compareText(a, b)
		}
	}
	if isNegative(a) {
		return -order
	}
	return order
}

// Contains is contains.
func Contains(a, b Value) Value {
	switch {
	case both(a, b, kindString):
		return Bool(search(a, b, 0) >= 0)
	case both(a, b, kindArray):
	next:
		for j := range Size(b) {
			for i := range Size(a) {
				if Contains(item(a, i), item(b, j)) == True {
					continue next
				}
			}
			return False
		}
		return True
	case both(a, b, kindObject):
		for j := range Size(b) {
			if i := find(a, key(b, j)); i < 0 || Contains(member(a, i), member(b, j)) != True {
				return False
			}
		}
		return True
	case rank(a) == rank(b):
		return Bool(Equal(a, b))
	}
	return Failed
}
