// Package ir defines the loops that the back ends run.
package ir

// Value names an instruction's result by its position in a Loop.
type Value int32

// Op is the operation of an instruction. Below, its arguments are a, b, c, d.
type Op uint16

// Operations that every back end accepts.
const (
	Const   Op = iota // the number whose bits are K
	Uniform           // uniforms[K]
	Load              // column K of Space
	Result            // a result of step K, which runs between two loops; never in a Loop
	Gather            // in each turn of a Sweep, the next of group K; never in a Loop

	Neg
	Abs
	Sqrt
	Rsqrt
	Exp
	Expm1
	Log
	Log1p
	Tanh
	Sin   // for |a| <= MaxAngle
	Cos   // for |a| <= MaxAngle
	Store // column K of Space = a
	AddTo // column K of Space += a
	Sum   // sums[K] += a, over all rows

	Add
	Sub
	Mul
	Div
	Min
	Max

	IfLess   // c if a < b, else d
	IfLessEq // c if a <= b, else d
	IfEqual  // c if a == b, else d
)

// Operations that appear only on the way to machine code.
const (
	ShiftLeft     Op = IfEqual + 1 + iota // the bits of a << K
	ShiftRight                            // the bits of a >> K, unsigned
	RsqrtEstimate                         // 1/sqrt(a) to 14 bits; AVX-512 only
	Exponent                              // floor(log2 |a|); AVX-512 only
	Mantissa                              // a scaled by a power of 2 into [3/4, 3/2), NaN if a < 0; AVX-512 only

	And
	Xor
	IntAdd
	IntSub
	Lesser  // min(a, b), NaN if b is; on x86, b whenever either is NaN
	Greater // max(a, b), likewise
	Scale   // a * 2^floor(b); AVX-512 only
	Merge   // a in the lanes of a partial vector that hold rows, b in the others

	MulAdd    // a*b + c, rounded once
	MulSub    // a*b - c
	NegMulAdd // c - a*b
	Lookup    // the lane of b:c that the low four bits of a name; AVX-512 only
)

// MaxAngle bounds the argument of Sin and Cos.
const MaxAngle = 1 << 30

// Arity returns the number of arguments op takes.
func (op Op) Arity() int {
	switch {
	case op <= Gather:
		return 0
	case op <= Sum || op >= ShiftLeft && op <= Mantissa:
		return 1
	case op >= IfLess && op <= IfEqual:
		return 4
	case op >= MulAdd:
		return 3
	}
	return 2
}

// IsEffect reports whether op writes to memory instead of giving a value.
func (op Op) IsEffect() bool { return op >= Store && op <= Sum }

// Space is a family of columns.
type Space uint16

// The spaces.
const (
	Inputs Space = iota
	Outputs
	Scratch // values passed from one loop to a later one, for one block of rows

	// Machine code keeps single vectors in the last two spaces, at slot K of its workspace.
	Fixed       // a constant, or a value that is the same for every row
	Accumulator // the partial sums of a Sum
)

// Instr is one instruction. Unused fields are zero, so equal instructions compare equal.
type Instr struct {
	Op    Op
	Space Space
	Table uint32 // in a Sweep, if not 0: K is counted from the turn's entry of Tables[Table-1]
	Args  [4]Value
	K     uint64
}

// Operands returns the arguments in use.
func (in *Instr) Operands() []Value { return in.Args[:in.Op.Arity()] }

// Loop is the work done for each row. Arguments precede their uses. Only AddTo effects may share a target.
type Loop []Instr

// A Sweep runs a Loop over the rows in each of its turns. If it has tables, it has no columns but those of Scratch.
type Sweep struct {
	Loop   Loop
	Turns  int
	Tables []Table
}

// A Table gives a scratch column, or a uniform, for each turn.
type Table struct {
	Uniform   bool
	Positions []int
}

// Block is the data of one run of a Loop, over rows From to To-1.
type Block struct {
	From, To        int
	Inputs, Outputs [][]float64
	Uniforms, Sums  []float64
	Scratch         []float64 // row From of column k is at k*stride
}
