//! The predefined datatypes of all three ABIs, in one table.

/// How a value is held in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Of so many bytes.
    Signed(u8),
    Unsigned(u8),
    Real(Float),
    Complex(Float),
    /// A value and its index, laid out as a C struct.
    Pair(Predefined, Predefined),
    /// `MPI_LB` and `MPI_UB` hold no data.
    Marker,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    Brain,
    Half,
    Single,
    Double,
    /// The x87's 80 bits, padded to 16 bytes.
    Extended,
    Quad,
}

impl Float {
    const LONG_DOUBLE: Float = if cfg!(target_arch = "x86_64") { Float::Extended } else { Float::Quad };

    pub const fn size(self) -> usize {
        match self {
            Float::Brain | Float::Half => 2,
            Float::Single => 4,
            Float::Double => 8,
            Float::Extended | Float::Quad => 16,
        }
    }
}

/// The groups by which the standard says which operations apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Integer,
    Real,
    Complex,
    Logical,
    Pair,
    /// Takes no arithmetic.
    Other,
}

macro_rules! table {
    ($($variant:ident $name:ident $family:ident $format:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[repr(u8)]
        pub enum Predefined {
            $($variant,)*
        }

        impl Predefined {
            /// In the order of their discriminants.
            pub const ALL: &[Predefined] = &[$(Predefined::$variant,)*];

            pub const fn name(self) -> &'static str {
                [$(stringify!($name),)*][self as usize]
            }

            pub const fn family(self) -> Family {
                [$(Family::$family,)*][self as usize]
            }

            pub const fn format(self) -> Format {
                use {Float::*, Format::*, Predefined as P};
                const FORMATS: &[Format] = &[$($format,)*];
                FORMATS[self as usize]
            }
        }
    };
}

// The standard allows no arithmetic on MPI_CHAR and MPI_CHARACTER, but programs rely on it.
table! {
    Char MPI_CHAR Integer if std::ffi::c_char::MIN == 0 { Unsigned(1) } else { Signed(1) };
    SignedChar MPI_SIGNED_CHAR Integer Signed(1);
    UnsignedChar MPI_UNSIGNED_CHAR Integer Unsigned(1);
    Short MPI_SHORT Integer Signed(2);
    UnsignedShort MPI_UNSIGNED_SHORT Integer Unsigned(2);
    Int MPI_INT Integer Signed(4);
    Unsigned MPI_UNSIGNED Integer Unsigned(4);
    Long MPI_LONG Integer Signed(8);
    UnsignedLong MPI_UNSIGNED_LONG Integer Unsigned(8);
    LongLong MPI_LONG_LONG_INT Integer Signed(8);
    UnsignedLongLong MPI_UNSIGNED_LONG_LONG Integer Unsigned(8);
    Int8 MPI_INT8_T Integer Signed(1);
    Int16 MPI_INT16_T Integer Signed(2);
    Int32 MPI_INT32_T Integer Signed(4);
    Int64 MPI_INT64_T Integer Signed(8);
    Uint8 MPI_UINT8_T Integer Unsigned(1);
    Uint16 MPI_UINT16_T Integer Unsigned(2);
    Uint32 MPI_UINT32_T Integer Unsigned(4);
    Uint64 MPI_UINT64_T Integer Unsigned(8);
    Aint MPI_AINT Integer Signed(8);
    Count MPI_COUNT Integer Signed(8);
    Offset MPI_OFFSET Integer Signed(8);
    Wchar MPI_WCHAR Other Unsigned(4);
    Byte MPI_BYTE Integer Unsigned(1);
    Packed MPI_PACKED Other Unsigned(1);
    CBool MPI_C_BOOL Logical Unsigned(1);
    CxxBool MPI_CXX_BOOL Logical Unsigned(1);

    Bfloat16 MPIX_BFLOAT16 Real Real(Brain);
    CFloat16 MPIX_C_FLOAT16 Real Real(Half);
    Float MPI_FLOAT Real Real(Single);
    Double MPI_DOUBLE Real Real(Double);
    LongDouble MPI_LONG_DOUBLE Real Real(Float::LONG_DOUBLE);
    CFloatComplex MPI_C_FLOAT_COMPLEX Complex Complex(Single);
    CDoubleComplex MPI_C_DOUBLE_COMPLEX Complex Complex(Double);
    CLongDoubleComplex MPI_C_LONG_DOUBLE_COMPLEX Complex Complex(Float::LONG_DOUBLE);
    CxxFloatComplex MPI_CXX_FLOAT_COMPLEX Complex Complex(Single);
    CxxDoubleComplex MPI_CXX_DOUBLE_COMPLEX Complex Complex(Double);
    CxxLongDoubleComplex MPI_CXX_LONG_DOUBLE_COMPLEX Complex Complex(Float::LONG_DOUBLE);

    Character MPI_CHARACTER Integer Unsigned(1);
    Logical MPI_LOGICAL Logical Signed(4);
    Logical1 MPI_LOGICAL1 Logical Signed(1);
    Logical2 MPI_LOGICAL2 Logical Signed(2);
    Logical4 MPI_LOGICAL4 Logical Signed(4);
    Logical8 MPI_LOGICAL8 Logical Signed(8);
    Logical16 MPI_LOGICAL16 Logical Signed(16);
    Integer MPI_INTEGER Integer Signed(4);
    Integer1 MPI_INTEGER1 Integer Signed(1);
    Integer2 MPI_INTEGER2 Integer Signed(2);
    Integer4 MPI_INTEGER4 Integer Signed(4);
    Integer8 MPI_INTEGER8 Integer Signed(8);
    Integer16 MPI_INTEGER16 Integer Signed(16);
    Real MPI_REAL Real Real(Single);
    DoublePrecision MPI_DOUBLE_PRECISION Real Real(Double);
    Real2 MPI_REAL2 Real Real(Half);
    Real4 MPI_REAL4 Real Real(Single);
    Real8 MPI_REAL8 Real Real(Double);
    Real16 MPI_REAL16 Real Real(Quad);
    Complex MPI_COMPLEX Complex Complex(Single);
    DoubleComplex MPI_DOUBLE_COMPLEX Complex Complex(Double);
    Complex4 MPI_COMPLEX4 Complex Complex(Half);
    Complex8 MPI_COMPLEX8 Complex Complex(Single);
    Complex16 MPI_COMPLEX16 Complex Complex(Double);
    Complex32 MPI_COMPLEX32 Complex Complex(Quad);

    ShortInt MPI_SHORT_INT Pair Pair(P::Short, P::Int);
    TwoInt MPI_2INT Pair Pair(P::Int, P::Int);
    LongInt MPI_LONG_INT Pair Pair(P::Long, P::Int);
    FloatInt MPI_FLOAT_INT Pair Pair(P::Float, P::Int);
    DoubleInt MPI_DOUBLE_INT Pair Pair(P::Double, P::Int);
    LongDoubleInt MPI_LONG_DOUBLE_INT Pair Pair(P::LongDouble, P::Int);
    TwoInteger MPI_2INTEGER Pair Pair(P::Integer, P::Integer);
    TwoReal MPI_2REAL Pair Pair(P::Real, P::Real);
    TwoDoublePrecision MPI_2DOUBLE_PRECISION Pair Pair(P::DoublePrecision, P::DoublePrecision);
    TwoComplex MPI_2COMPLEX Other Pair(P::Complex, P::Complex);
    TwoDoubleComplex MPI_2DOUBLE_COMPLEX Other Pair(P::DoubleComplex, P::DoubleComplex);

    Lb MPI_LB Other Marker;
    Ub MPI_UB Other Marker;
}

impl Predefined {
    /// Bytes of data, without padding.
    pub const fn size(self) -> usize {
        match self.format() {
            Format::Signed(bytes) | Format::Unsigned(bytes) => bytes as usize,
            Format::Real(float) => float.size(),
            Format::Complex(float) => 2 * float.size(),
            Format::Pair(value, index) => value.size() + index.size(),
            Format::Marker => 0,
        }
    }

    pub fn alignment(self) -> usize {
        match self.format() {
            Format::Signed(_) | Format::Unsigned(_) | Format::Real(_) => self.size(),
            Format::Complex(float) => float.size(),
            Format::Pair(value, index) => value.alignment().max(index.alignment()),
            Format::Marker => 1,
        }
    }

    /// The type for `MPI_MINLOC` and `MPI_MAXLOC` on this value and index, if there is one.
    pub fn pair_of(value: Predefined, index: Predefined) -> Option<Predefined> {
        let mut pairs = Predefined::ALL.iter().copied().filter(|pair| pair.family() == Family::Pair);
        pairs.find(|pair| pair.format() == Format::Pair(value, index))
    }

    /// The Fortran type of a family that has this size.
    pub fn with_size(family: Family, size: usize) -> Option<Predefined> {
        use Predefined::*;
        let sized: &[Predefined] = match family {
            Family::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            Family::Real => &[Real2, Real4, Real8, Real16],
            Family::Complex => &[Complex4, Complex8, Complex16, Complex32],
            Family::Logical => &[Logical1, Logical2, Logical4, Logical8, Logical16],
            _ => &[],
        };
        sized.iter().copied().find(|candidate| candidate.size() == size)
    }

    /// What gfortran's `selected_int_kind` picks.
    pub(super) fn integer_kind(range: i32) -> Option<Predefined> {
        use Predefined::*;
        let kinds = [(2, Integer1), (4, Integer2), (9, Integer4), (18, Integer8), (38, Integer16)];
        kinds.into_iter().find(|&(most, _)| range <= most).map(|(_, kind)| kind)
    }

    /// What gfortran's `selected_real_kind` picks: the real type and the complex one.
    pub(super) fn real_kind(precision: i32, range: i32) -> Option<(Predefined, Predefined)> {
        use Predefined::*;
        let kinds = [
            (6, 37, (Real4, Complex8)),
            (15, 307, (Real8, Complex16)),
            (18, 4931, (LongDouble, CLongDoubleComplex)),
            (33, 4931, (Real16, Complex32)),
        ];
        kinds.into_iter().find(|&(digits, most, _)| precision <= digits && range <= most).map(|(.., kind)| kind)
    }
}
