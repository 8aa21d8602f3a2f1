//! The smallest files of each kind.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// Only its signature is an image's. `mark` tells it from others.
pub(crate) fn png(mark: &str) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n\0", mark.as_bytes()].concat()
}

/// The mock transcriber hears `words` in it.
pub(crate) fn wav(words: &str) -> Vec<u8> {
    [b"RIFF\0\0\0\0WAVE", format!("<{words}>").as_bytes()].concat()
}

pub(crate) fn pdf(text: &str) -> Vec<u8> {
    pdf_drawing(&format!("BT /F 12 Tf 20 100 Td ({text}) Tj ET"))
}

/// One page. `/X Do` draws the page within itself.
pub(crate) fn pdf_drawing(operators: &str) -> Vec<u8> {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".to_owned(),
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R/Resources<</XObject<</X 4 0 R>>\
         /Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>"
            .to_owned(),
        format!("<</Length {}>>\nstream\n{operators}\nendstream", operators.len()),
    ];
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "xref\n0 5\n0000000000 65535 f \n".to_owned();
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).into()
}

pub(crate) fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// The marks of the images in a request.
pub(crate) fn marks(request: &Value) -> Vec<String> {
    let messages = request["messages"].as_array().unwrap().iter();
    let parts = messages.filter_map(|message| message["content"].as_array()).flatten();
    let images =
        parts.filter_map(|part| part["image_url"]["url"].as_str()?.strip_prefix("data:image/png;base64,"));
    images
        .map(|data| String::from_utf8(BASE64_STANDARD.decode(data).unwrap()[9..].to_vec()).unwrap())
        .collect()
}

/// Answers with the first word of the first image's mark.
pub(crate) fn sees(request: &Value) -> Result<String, (u16, String)> {
    Ok(marks(request).first().map_or("nothing", |mark| mark.split(' ').next().unwrap()).to_owned())
}
