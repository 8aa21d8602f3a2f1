fn main() {
    // The bundled skills and the dashboard's files are read by a macro, so cargo does not know that they are inputs.
    println!("cargo::rerun-if-changed=../../skills");
    println!("cargo::rerun-if-changed=web");
}
