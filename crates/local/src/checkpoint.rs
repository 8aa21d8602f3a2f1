//! Reading a model's weights from its safetensors files.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use float8::F8E4M3;
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

pub(crate) struct Checkpoint(Vec<Shard>);

struct Shard {
    map: Mmap,
    /// Where the header ends, and the offsets in `metadata` count from.
    start: usize,
    metadata: Metadata,
}

/// Rows of numbers, in the format that the file has them in.
pub(crate) struct Matrix<'a> {
    bytes: Cow<'a, [u8]>,
    row_bytes: usize,
    decode: fn(&[u8]) -> Vec<f32>,
}

impl Checkpoint {
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        let open =
            |path: &PathBuf| Shard::open(path).with_context(|| format!("cannot read {}", path.display()));
        paths.iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// `rows` is `None` where the model's configuration does not say how many there are.
    pub(crate) fn matrix(&self, name: &str, rows: Option<usize>, columns: usize) -> Result<Matrix<'_>> {
        self.tensor(&format!("{name}.weight"), |shape| {
            matches!(*shape, [height, width] if width == columns && rows.is_none_or(|rows| rows == height))
        })
    }

    pub(crate) fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        self.numbers(&format!("{name}.weight"), length)
    }

    pub(crate) fn bias(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        self.numbers(&format!("{name}.bias"), length)
    }

    fn numbers(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        let vector = self.tensor(name, |shape| shape == [length])?;
        Ok((vector.decode)(&vector.bytes))
    }

    fn tensor(&self, name: &str, fits: impl Fn(&[usize]) -> bool) -> Result<Matrix<'_>> {
        let found = self.0.iter().find_map(|shard| Some((shard, shard.metadata.info(name)?)));
        let (shard, info) = found.with_context(|| format!("the weights have no {name}"))?;
        let shape = &info.shape;
        ensure!(
            fits(shape) && !shape.contains(&0),
            "{name} has the shape {shape:?}, which does not fit config.json"
        );
        let decode: fn(&[u8]) -> Vec<f32> = match info.dtype {
            Dtype::BF16 => |bytes| decode(bytes, |number| bf16::from_le_bytes(number).to_f32()),
            Dtype::F16 => |bytes| decode(bytes, |number| f16::from_le_bytes(number).to_f32()),
            Dtype::F32 => |bytes| decode(bytes, f32::from_le_bytes),
            Dtype::F64 => |bytes| decode(bytes, |number| f64::from_le_bytes(number) as f32),
            Dtype::F8_E4M3 => |bytes| decode(bytes, |[bits]| F8E4M3::from_bits(bits).to_f32()),
            other => bail!("{name} is stored as {other:?}; choose a model that is not quantised"),
        };
        let (first, end) = info.data_offsets;
        Ok(Matrix {
            bytes: Cow::Borrowed(&shard.map[shard.start..][first..end]),
            row_bytes: shape.last().unwrap_or(&1) * info.dtype.bitsize() / 8,
            decode,
        })
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        #[expect(unsafe_code, reason = "nothing here writes a model's file, and the cache only replaces one")]
        let map = unsafe { Mmap::map(&file)? };
        // This also checks that every tensor lies within the file, and is as long as its shape says.
        let (header, metadata) = SafeTensors::read_metadata(&map)?;
        Ok(Self { map, start: size_of::<u64>() + header, metadata })
    }
}

impl Matrix<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.bytes.len() / self.row_bytes
    }

    pub(crate) fn row(&self, index: usize) -> Vec<f32> {
        (self.decode)(&self.bytes[index * self.row_bytes..][..self.row_bytes])
    }

    pub(crate) fn into_owned(self) -> Matrix<'static> {
        Matrix { bytes: Cow::Owned(self.bytes.into_owned()), row_bytes: self.row_bytes, decode: self.decode }
    }
}

fn decode<const SIZE: usize>(bytes: &[u8], number: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|bytes| number(*bytes)).collect()
}

#[cfg(test)]
mod tests {
    use safetensors::tensor::TensorView;

    use super::*;

    const NUMBERS: [f32; 4] = [1.0, -2.0, 0.5, 3.0];

    /// A shard that holds one matrix of two by two.
    fn shard(folder: &Path, name: &str, dtype: Dtype, bytes: &[u8]) -> PathBuf {
        let path = folder.join(name);
        let view = TensorView::new(dtype, vec![2, 2], bytes).unwrap();
        std::fs::write(&path, safetensors::serialize([(format!("{name}.weight"), view)], None).unwrap())
            .unwrap();
        path
    }

    #[test]
    fn every_float_format_is_read_from_any_shard() {
        let folder = tempfile::tempdir().unwrap();
        let formats = [
            ("bf16", Dtype::BF16, NUMBERS.map(|x| bf16::from_f32(x).to_le_bytes()).concat()),
            ("f16", Dtype::F16, NUMBERS.map(|x| f16::from_f32(x).to_le_bytes()).concat()),
            ("f32", Dtype::F32, NUMBERS.map(f32::to_le_bytes).concat()),
            ("f64", Dtype::F64, NUMBERS.map(|x| f64::from(x).to_le_bytes()).concat()),
            ("f8", Dtype::F8_E4M3, NUMBERS.map(|x| F8E4M3::from_f32(x).to_bits()).to_vec()),
        ];
        let paths = formats.each_ref().map(|(name, dtype, bytes)| shard(folder.path(), name, *dtype, bytes));
        let checkpoint = Checkpoint::open(&paths).unwrap();
        for (name, ..) in formats {
            let matrix = checkpoint.matrix(name, None, 2).unwrap();
            assert_eq!(matrix.rows(), 2);
            assert_eq!([matrix.row(0), matrix.row(1)].concat(), NUMBERS, "{name}");
        }
    }

    #[test]
    fn unusable_weights_are_refused_with_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [shard(folder.path(), "a", Dtype::I8, &[0; 4])];
        for (name, rows, columns, reason) in
            [("b", 2, 2, "no b.weight"), ("a", 3, 2, "[2, 2]"), ("a", 2, 1, "[2, 2]"), ("a", 2, 2, "I8")]
        {
            let error = Checkpoint::open(&paths).unwrap().matrix(name, Some(rows), columns).err().unwrap();
            assert!(error.to_string().contains(reason), "{error}");
        }
        let whole = std::fs::read(&paths[0]).unwrap();
        std::fs::write(&paths[0], &whole[..whole.len() - 1]).unwrap();
        assert!(Checkpoint::open(&paths).err().unwrap().to_string().starts_with("cannot read"));
    }
}
