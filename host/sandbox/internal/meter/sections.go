package meter

// module rewrites the sections in order, and learns the index spaces on the way.
// The refuel import follows the guest's imports, and the counters its globals.
// Every index that the guest wrote is checked, so it can name none of them.
type module struct {
	reader
	sections sections
	out      []byte

	types, imports, functions, globals uint32
}

const kindFunction, kindGlobal = 0, 3

func rewriteSections(original sections) (sections, error) {
	m := module{sections: original}
	m.types = m.vector(sectionType, m.functionType, []byte{typeFunc, 0, 1, typeI32})

	refuel := appendSized(appendSized(nil, []byte(HostModule)), []byte(RefuelImport))
	m.imports = m.vector(sectionImport, m.importEntry, appendIndexed(refuel, kindFunction, m.types))
	m.functions = m.imports + m.vector(sectionFunction, m.copied(func() { m.u32() }))

	if tables := m.vector(sectionTable, m.table); tables > MaxTables {
		m.fail("it has %d tables; the limit is %d", tables, MaxTables)
	}
	m.vector(sectionMemory, m.copied(func() { m.limits() }))

	counter := []byte{typeI32, 1, opI32Const, 0, opEnd}
	m.globals = m.vector(sectionGlobal, m.global, counter, counter)

	m.vector(sectionExport, m.export, m.startAsExport()...)
	m.vector(sectionElement, m.element)
	m.vector(sectionCode, newCoder(&m).function)
	m.vector(sectionData, m.data)
	return m.sections, m.err
}

// vector rewrites a section item by item, appends the added items, and returns
// how many it had.
func (m *module) vector(id byte, item func(), added ...[]byte) uint32 {
	if m.err != nil || m.sections[id] == nil && len(added) == 0 {
		return 0
	}
	var count uint32
	if m.rest = m.sections[id]; m.rest != nil {
		count = m.count()
	}
	m.out = appendU32(make([]byte, 0, len(m.rest)+len(m.rest)/8), count+uint32(len(added)))
	for i := uint32(0); i < count && m.err == nil; i++ {
		item()
	}
	if m.more() {
		m.fail("section %d is longer than its content", id)
	}
	for _, item := range added {
		m.out = append(m.out, item...)
	}
	m.sections[id] = m.out
	return count
}

// copy puts out whatever read reads.
func (m *module) copy(read func()) {
	mark := m.rest
	read()
	m.out = append(m.out, m.since(mark)...)
}

func (m *module) copied(read func()) func() {
	return func() { m.copy(read) }
}

// number copies an unsigned number and returns it.
func (m *module) number() uint32 {
	n := m.u32()
	m.out = appendU32(m.out, n)
	return n
}

func (m *module) functionIndex() {
	index := m.u32()
	if index >= m.functions {
		m.fail("it names function %d, which does not exist", index)
	}
	if index >= m.imports {
		index++
	}
	m.out = appendU32(m.out, index)
}

func (m *module) globalIndex() {
	if index := m.number(); index >= m.globals {
		m.fail("it names global %d, which does not exist", index)
	}
}

func (m *module) functionType() {
	m.copy(func() {
		m.expect(typeFunc)
		for range 2 { // parameters and results
			for range m.count() {
				m.valueType()
			}
		}
	})
}

func (m *module) importEntry() {
	m.copy(func() {
		from, name := m.sized(), m.sized()
		if m.byte() != kindFunction || string(from) == HostModule {
			m.fail("it imports %q from %q, which the gateway does not provide", name, from)
		}
		m.u32()
	})
}

// limits reads a size range. Without a maximum, that is the largest number.
func (m *module) limits() (minimum, maximum uint32) {
	if m.accept(0) {
		return m.u32(), ^uint32(0)
	}
	m.expect(1)
	return m.u32(), m.u32()
}

func (m *module) table() {
	m.copy(m.valueType)
	minimum, maximum := m.limits()
	if minimum > MaxTableEntries {
		m.fail("it has a table of %d entries; the limit is %d", minimum, MaxTableEntries)
	}
	m.out = appendU32(appendU32(append(m.out, 1), minimum), min(maximum, MaxTableEntries))
}

func (m *module) global() {
	m.copy(func() {
		m.valueType()
		m.byte() // mutable or not
	})
	m.constant()
}

// constant rewrites a constant expression, which is one instruction.
func (m *module) constant() {
	op := m.byte()
	m.out = append(m.out, op)
	switch op {
	case opRefFunc:
		m.functionIndex()
	case opGlobalGet:
		m.globalIndex()
	default:
		m.copy(func() { m.skipOperands(op) })
	}
	m.copy(func() { m.expect(opEnd) })
}

func (m *module) export() {
	m.out = appendSized(m.out, m.sized())
	switch m.number() {
	case kindFunction:
		m.functionIndex()
	case kindGlobal:
		m.globalIndex()
	default:
		m.number()
	}
}

func (m *module) startAsExport() [][]byte {
	if m.sections[sectionStart] == nil {
		return nil
	}
	m.rest, m.sections[sectionStart] = m.sections[sectionStart], nil
	m.out = append(appendSized(nil, []byte(StartExport)), kindFunction)
	m.functionIndex()
	return [][]byte{m.out}
}

func (m *module) element() {
	const passive, explicit, expressions = 1, 2, 4
	flags := m.number()
	if flags&passive == 0 {
		if flags&explicit != 0 {
			m.number() // the table
		}
		m.constant()
	}
	if flags&(passive|explicit) != 0 {
		m.copy(m.elementType)
	}
	count := m.count()
	m.out = appendU32(m.out, count)
	for range count {
		if flags&expressions != 0 {
			m.constant()
		} else {
			m.functionIndex()
		}
	}
}

func (m *module) elementType() {
	const functions = 0
	if !m.accept(functions) {
		m.valueType()
	}
}

func (m *module) data() {
	const passive, explicit = 1, 2
	flags := m.number()
	if flags == explicit {
		m.number() // the memory
	}
	if flags != passive {
		m.constant()
	}
	m.out = appendSized(m.out, m.sized())
}
