//! Tools that write documents for people to open.

mod docx;
mod docx_body;
mod docx_style;
mod html;
mod markdown;
mod pictures;
mod xlsx;

pub(crate) use docx::WriteDocx;
pub(crate) use html::WriteHtml;
pub(crate) use xlsx::WriteXlsx;
