//! What each opcode does: one line of a table for each, with its number, its name and a closure.

mod compare;
mod float;
pub mod function;
mod integer;
pub mod math;
pub mod memory;
mod packed;
mod scalar;

use std::sync::OnceLock;

use crate::Arch;
use function::{Function, Kernel, Signature, Single, kernel, single};
use memory::Access;

/// Every vector opcode has a place in VOP3's numbering. These are where each encoding begins.
pub const VOPC: u32 = 0;
pub const VOP2: u32 = 0x100;
pub const VOP1: u32 = 0x140;
pub const VOP3: u32 = 0;
pub const VOP3P: u32 = 0x380;

/// The scalar encodings likewise share one table.
pub const SOP2: u32 = 0;
pub const SOPK: u32 = 0x60;
pub const SOPC: u32 = 0x80;
pub const SOP1: u32 = 0x100;

/// Where a vector operation's operands are, if not simply in its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorForm {
    Plain,
    /// The third source is the destination.
    Accumulate,
    /// The second source is a literal, and the encoding's second source is the third.
    LiteralFactor,
    /// The third source is a literal.
    LiteralAddend,
    /// A comparison that also writes EXEC.
    WritesExec,
    /// Each source is a float or either half of a register, as `op_sel_hi` says.
    Mixed,
    /// The same, and the result goes to the upper half of its register.
    MixedHigh,
    /// The source, the destination or both are accumulation registers.
    Accumulation {
        source: bool,
        destination: bool,
    },
}

/// A vector ALU operation.
pub struct VectorOp {
    pub name: String,
    pub signature: Signature,
    pub kernel: &'static dyn Kernel,
    /// What the clamp bit makes of an integer operation.
    pub saturating: Option<&'static dyn Kernel>,
    pub form: VectorForm,
    /// Whether a 16-bit result leaves the rest of its register alone, instead of clearing it.
    pub keeps_other_half: bool,
}

impl VectorOp {
    fn form(&mut self, form: VectorForm) -> &mut Self {
        self.form = form;
        self
    }

    fn keeps_other_half(&mut self) -> &mut Self {
        self.keeps_other_half = true;
        self
    }

    fn saturating<A: 'static, F: Function<A>>(&mut self, function: F) -> &mut Self {
        self.saturating = Some(kernel(function));
        self
    }
}

/// Where a scalar operation's operands are, if not simply in its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarForm {
    Plain,
    /// The second source is the destination.
    Update,
    /// The second source is EXEC. The result goes to EXEC, and its old value to the destination.
    SaveExec,
    /// SOPK, whose first source is the immediate: it is not extended by its sign.
    Unsigned,
}

/// A scalar ALU operation. Its flag is SCC.
pub struct ScalarOp {
    pub name: String,
    pub signature: Signature,
    pub function: Single,
    pub form: ScalarForm,
}

/// A load, store or atomic operation.
pub struct MemoryOp {
    /// The name, less the prefix of its encoding (`ds_`, `global_`, ...).
    pub name: String,
    pub access: Access,
}

/// Operations by opcode.
pub struct Table<T>(Vec<Option<T>>);

impl<T> Table<T> {
    pub fn get(&self, opcode: u32) -> Option<&T> {
        self.0.get(opcode as usize)?.as_ref()
    }

    fn insert(&mut self, opcode: u32, op: T) -> &mut T {
        let index = opcode as usize;
        if self.0.len() <= index {
            self.0.resize_with(index + 1, || None);
        }
        assert!(self.0[index].is_none(), "opcode {opcode} is defined twice");
        self.0[index].insert(op)
    }
}

impl Table<VectorOp> {
    fn op<A: 'static, F: Function<A>>(
        &mut self,
        opcode: u32,
        name: &str,
        function: F,
    ) -> &mut VectorOp {
        self.define(opcode, name, &F::SIGNATURE, kernel(function))
    }

    #[inline(never)]
    fn define(
        &mut self,
        opcode: u32,
        name: &str,
        signature: &Signature,
        kernel: &'static dyn Kernel,
    ) -> &mut VectorOp {
        let op = VectorOp {
            name: name.into(),
            signature: *signature,
            kernel,
            saturating: None,
            form: VectorForm::Plain,
            keeps_other_half: false,
        };
        self.insert(opcode, op)
    }

    /// Defines an operation that computes the same as the one at `original`.
    fn like(&mut self, opcode: u32, name: &str, original: u32) -> &mut VectorOp {
        let &VectorOp {
            signature,
            kernel,
            saturating,
            ..
        } = self.get(original).expect("the original is defined first");
        let op = self.define(opcode, name, &signature, kernel);
        op.saturating = saturating;
        op
    }
}

impl Table<ScalarOp> {
    fn op<A, F: Function<A>>(&mut self, opcode: u32, name: &str, function: F) -> &mut ScalarOp {
        self.define(opcode, name, &F::SIGNATURE, single(function))
    }

    #[inline(never)]
    fn define(
        &mut self,
        opcode: u32,
        name: &str,
        signature: &Signature,
        function: Single,
    ) -> &mut ScalarOp {
        let (name, signature) = (name.into(), *signature);
        self.insert(
            opcode,
            ScalarOp {
                name,
                signature,
                function,
                form: ScalarForm::Plain,
            },
        )
    }
}

/// The operations of one instruction set.
pub struct Ops {
    pub vector: Table<VectorOp>,
    pub scalar: Table<ScalarOp>,
    /// Shared by the flat, global, scratch and buffer encodings.
    pub memory: Table<MemoryOp>,
    pub lds: Table<MemoryOp>,
}

impl Ops {
    /// The tables of `arch`, built on first use.
    pub fn of(arch: Arch) -> &'static Self {
        static TABLES: [OnceLock<Ops>; 2] = [const { OnceLock::new() }; 2];
        TABLES[arch as usize].get_or_init(|| {
            let mut vector = Table(Vec::new());
            integer::define(&mut vector, arch);
            float::define(&mut vector, arch);
            compare::define(&mut vector);
            packed::define(&mut vector);
            Self {
                vector,
                scalar: scalar::table(),
                memory: memory::global_table(arch),
                lds: memory::lds_table(arch),
            }
        })
    }
}
