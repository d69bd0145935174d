package runtime

// A compiled program has no recursion, so walk is a loop over the values from
// the inside out. It keeps a stack of the outputs for each value whose container
// is still to come. A stack is null, or an array of its top and the rest.

// InsideOut lists the values in v, each after those in it, as an array of the
// value and of whether it is a member of an object.
func InsideOut(v Value) Value { return appendInside(EmptyArray, v) }

func appendInside(list, v Value) Value {
	for i := range children(v) {
		entry := Push(Push(EmptyArray, Element(v, i)), Bool(kind(v) == kindObject))
		list = Push(appendInside(list, Element(v, i)), entry)
	}
	return list
}

func children(v Value) int { return Size(v) * oneIf(IsContainer(v)) }

// Rebuilt returns v with the outputs for its elements in their places.
func Rebuilt(stack, v Value) Value {
	if !IsContainer(v) {
		return v
	}
	fillings := newArray(Size(v))
	for i := Size(v) - 1; i >= 0; i-- {
		store(itemAt(fillings, i), item(stack, 0))
		stack = item(stack, 1)
	}
	return Refill(v, fillings)
}

// Popped returns the stack without the outputs for the elements of v.
func Popped(stack, v Value) Value {
	for range children(v) {
		stack = item(stack, 1)
	}
	return stack
}
