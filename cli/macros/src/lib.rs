//! The attribute `halyard::test`. Use it through the crate `halyard`, which documents it and runs the job.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Error, Expr, ItemFn, parse_macro_input};

#[allow(missing_docs, reason = "documented where it is exported")]
#[proc_macro_attribute]
pub fn test(options: TokenStream, function: TokenStream) -> TokenStream {
    let (mut ranks, mut seconds) = (None::<Expr>, None::<Expr>);
    let parser = syn::meta::parser(|option| {
        let slot = match option.path.get_ident() {
            Some(name) if name == "ranks" => &mut ranks,
            Some(name) if name == "seconds" => &mut seconds,
            _ => return Err(option.error("the options are `ranks = N` and `seconds = N`")),
        };
        match slot.replace(option.value()?.parse()?) {
            Some(_) => Err(option.error("this option is given twice")),
            None => Ok(()),
        }
    });
    parse_macro_input!(options with parser);
    expand(ranks, seconds, parse_macro_input!(function))
        .unwrap_or_else(|error| error.to_compile_error().into())
}

fn expand(ranks: Option<Expr>, seconds: Option<Expr>, function: ItemFn) -> syn::Result<TokenStream> {
    let ItemFn { attrs, vis, sig, block } = function;
    let name = &sig.ident;
    let refuse = |why: &str| Error::new_spanned(&sig, why);
    let ranks = ranks.ok_or_else(|| refuse("say how many ranks: #[halyard::test(ranks = 4)]"))?;
    let seconds = seconds.map_or(quote!(60), |seconds| quote!(#seconds));
    let body = match sig.inputs.len() {
        _ if sig.asyncness.is_some() => return Err(refuse("the test cannot be async")),
        0 => quote!(::halyard::internal::check(on_each_rank())),
        1 => quote! {
            let universe = ::mpi::initialize().expect("MPI has not started yet");
            ::halyard::internal::check(on_each_rank(universe.world()));
        },
        _ => return Err(refuse("the test takes nothing, or `world: mpi::topology::SimpleCommunicator`")),
    };
    let (inputs, output) = (&sig.inputs, &sig.output);
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attrs)*
        #vis fn #name() {
            #[used]
            #[unsafe(link_section = ".init_array")]
            static BEFORE_MAIN: extern "C" fn() = ::halyard::internal::serve_as_launcher;

            fn on_each_rank(#inputs) #output #block

            let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name));
            ::halyard::internal::run(path, #ranks, #seconds, || { #body });
        }
    }
    .into())
}
