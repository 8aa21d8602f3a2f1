fn main() {
    // The bundled skills are read by a macro, so cargo does not know that they are inputs.
    println!("cargo::rerun-if-changed=../../skills");
}
