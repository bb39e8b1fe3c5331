//! A counter's value in each of the places that count it.

use std::ops::RangeInclusive;

/// A way in which a GPU repeats its parts. The numbers are those of AMD's tool interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dimension {
    /// A compute die.
    Xcc = 1,
    /// An I/O die.
    Aid = 2,
    /// A shader engine.
    ShaderEngine = 3,
    /// A whole GPU.
    Agent = 4,
    /// A shader array within an engine.
    ShaderArray = 5,
    /// A workgroup processor within an array.
    Wgp = 6,
    /// One of several like blocks.
    Instance = 7,
}

impl Dimension {
    /// Every one, in order.
    pub const ALL: [Self; 7] = [
        Self::Xcc,
        Self::Aid,
        Self::ShaderEngine,
        Self::Agent,
        Self::ShaderArray,
        Self::Wgp,
        Self::Instance,
    ];

    /// What formulas call it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Xcc => "DIMENSION_XCC",
            Self::Aid => "DIMENSION_AID",
            Self::ShaderEngine => "DIMENSION_SHADER_ENGINE",
            Self::Agent => "DIMENSION_AGENT",
            Self::ShaderArray => "DIMENSION_SHADER_ARRAY",
            Self::Wgp => "DIMENSION_WGP",
            Self::Instance => "DIMENSION_INSTANCE",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

impl Reduction {
    fn of(self, values: &[f64]) -> f64 {
        let sum: f64 = values.iter().sum();
        let values = values.iter().copied();
        match self {
            _ if sum.is_nan() => f64::NAN,
            Self::Sum => sum,
            Self::Mean => sum / values.len() as f64,
            Self::Min => values.fold(f64::INFINITY, f64::min),
            Self::Max => values.fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

/// An array of numbers, the last dimension varying fastest. NaN stands for "not available".
#[derive(Clone, Debug, PartialEq)]
pub struct Values {
    shape: Vec<(Dimension, usize)>,
    data: Vec<f64>,
}

impl Values {
    /// Numbers that `data` lacks are not available, and those beyond the shape are dropped.
    pub fn new(shape: Vec<(Dimension, usize)>, mut data: Vec<f64>) -> Self {
        data.resize(shape.iter().map(|(_, size)| size).product(), f64::NAN);
        Self { shape, data }
    }

    /// One number, with no dimensions.
    pub fn scalar(value: f64) -> Self {
        Self::new(Vec::new(), vec![value])
    }

    /// The dimensions and their sizes.
    pub fn shape(&self) -> &[(Dimension, usize)] {
        &self.shape
    }

    /// The numbers.
    pub fn data(&self) -> &[f64] {
        &self.data
    }

    /// The sum, if every number is available.
    pub fn total(&self) -> Option<f64> {
        Some(self.data.iter().sum::<f64>()).filter(|total| total.is_finite())
    }

    /// Where the number with this index lies in each dimension.
    pub fn position(&self, index: usize) -> impl Iterator<Item = (Dimension, usize)> {
        let mut stride = self.data.len();
        self.shape.iter().map(move |&(dimension, size)| {
            stride /= size;
            (dimension, index / stride % size)
        })
    }

    pub(crate) fn size(&self, dimension: Dimension) -> usize {
        let found = self.shape.iter().find(|(other, _)| *other == dimension);
        found.map_or(1, |&(_, size)| size)
    }

    /// Folds the dimensions for which `is_folded` holds.
    pub(crate) fn reduce(&self, how: Reduction, is_folded: impl Fn(Dimension) -> bool) -> Self {
        let mut shape = self.shape.clone();
        shape.retain(|&(dimension, _)| !is_folded(dimension));
        let mut groups = vec![Vec::new(); shape.iter().map(|(_, size)| size).product()];
        for (index, &value) in self.data.iter().enumerate() {
            let kept = self.position(index).filter(|&(d, _)| !is_folded(d));
            let group = kept.fold(0, |group, (d, place)| group * self.size(d) + place);
            groups[group].push(value);
        }
        Self::new(shape, groups.iter().map(|group| how.of(group)).collect())
    }

    /// Keeps these places of one dimension. Keeping only one takes the dimension away.
    pub(crate) fn select(
        &self,
        dimension: Dimension,
        places: &[RangeInclusive<usize>],
    ) -> Result<Self, String> {
        let is_kept = |place| places.iter().any(|range| range.contains(&place));
        let size = self.size(dimension);
        if let Some(range) = places.iter().find(|range| *range.start() >= size) {
            let (name, last) = (dimension.name(), size.saturating_sub(1));
            return Err(format!(
                "it selects {} in {name}, which runs from 0 to {last} on this GPU",
                range.start()
            ));
        }
        let kept = (0..size).filter(|&place| is_kept(place)).count();
        let shape = self.shape.iter().filter_map(|&(other, size)| match other {
            _ if other != dimension => Some((other, size)),
            _ => (kept > 1).then_some((other, kept)),
        });
        let data = self.data.iter().enumerate().filter(|&(index, _)| {
            self.position(index)
                .all(|(other, place)| other != dimension || is_kept(place))
        });
        Ok(Self::new(
            shape.collect(),
            data.map(|(_, &value)| value).collect(),
        ))
    }

    /// Applies an operator place by place. A single number goes with every place.
    pub(crate) fn combine(&self, other: &Self, apply: fn(f64, f64) -> f64) -> Result<Self, String> {
        let (left, right) = (self.data.len(), other.data.len());
        if left != right && left.min(right) != 1 {
            return Err(format!(
                "it combines {left} values with {right}; reduce() one or both first"
            ));
        }
        let is_larger = (right, other.shape.len()) > (left, self.shape.len());
        let shape = if is_larger { other } else { self }.shape.clone();
        let pairs = self.data.iter().cycle().zip(other.data.iter().cycle());
        let data = pairs.take(left.max(right)).map(|(&a, &b)| apply(a, b));
        Ok(Self::new(shape, data.collect()))
    }
}
