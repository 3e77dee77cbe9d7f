//! Content codings, for request bodies and for reading a copy of a reply.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use axum::http::{HeaderMap, header};
use flate2::Compression;
use jev_engine::base::json::SIZE_LIMIT;

const BROTLI_BUFFER: usize = 1 << 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
    Deflate,
    Zstd,
    Brotli,
}

impl Coding {
    /// None for an unknown coding, and for several.
    pub fn of(headers: &HeaderMap) -> Option<Coding> {
        let name = match headers.get_all(header::CONTENT_ENCODING).iter().collect::<Vec<_>>()[..] {
            [] => return Some(Coding::Identity),
            [name] => name.to_str().ok()?.to_ascii_lowercase(),
            _ => return None,
        };
        match &*name {
            "identity" => Some(Coding::Identity),
            "gzip" | "x-gzip" => Some(Coding::Gzip),
            "deflate" => Some(Coding::Deflate),
            "zstd" => Some(Coding::Zstd),
            "br" => Some(Coding::Brotli),
            _ => None,
        }
    }

    /// None if it is damaged, or grows past the engine's limit.
    pub fn decode(self, body: &[u8]) -> Option<Cow<'_, [u8]>> {
        let reader: Box<dyn Read> = match self {
            Coding::Identity => return Some(body.into()),
            Coding::Gzip => Box::new(flate2::read::MultiGzDecoder::new(body)),
            Coding::Deflate => Box::new(flate2::read::ZlibDecoder::new(body)),
            Coding::Zstd => Box::new(zstd::Decoder::with_buffer(body).ok()?),
            Coding::Brotli => Box::new(brotli_decompressor::Decompressor::new(body, BROTLI_BUFFER)),
        };
        let mut plain = Vec::new();
        (reader.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut plain).ok()? <= SIZE_LIMIT)
            .then_some(plain.into())
    }

    /// None where the body is to go uncompressed.
    pub fn encode(self, plain: &[u8]) -> Option<Vec<u8>> {
        let mut reader: Box<dyn Read> = match self {
            Coding::Identity | Coding::Brotli => return None,
            Coding::Gzip => Box::new(flate2::bufread::GzEncoder::new(plain, Compression::fast())),
            Coding::Deflate => Box::new(flate2::bufread::ZlibEncoder::new(plain, Compression::fast())),
            Coding::Zstd => return zstd::bulk::compress(plain, 1).ok(),
        };
        let mut packed = Vec::new();
        reader.read_to_end(&mut packed).ok().map(|_| packed)
    }

    /// Decodes what is written to it into `sink`.
    pub fn decoder(self, sink: impl Write + Send + 'static) -> io::Result<Box<dyn Write + Send>> {
        Ok(match self {
            Coding::Identity => Box::new(sink),
            Coding::Gzip => Box::new(flate2::write::MultiGzDecoder::new(sink)),
            Coding::Deflate => Box::new(flate2::write::ZlibDecoder::new(sink)),
            Coding::Zstd => Box::new(zstd::stream::write::Decoder::new(sink)?),
            Coding::Brotli => Box::new(brotli_decompressor::DecompressorWriter::new(sink, BROTLI_BUFFER)),
        })
    }
}
