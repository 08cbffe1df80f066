//! Drives libmlxc from Rust through its ABI alone, with no headers and no crates: it fits a line by
//! gradient descent through a closure, and hears of a failure through its own handler.

use std::ffi::{c_char, c_int, c_void, CStr};
use std::ptr::null_mut;

/// Every handle is a struct of one pointer, passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
struct Handle(*mut c_void);

const EMPTY: Handle = Handle(null_mut());
const FLOAT32: c_int = 10;

type Binary = unsafe extern "C" fn(*mut Handle, Handle, Handle, Handle) -> c_int;
type Function = unsafe extern "C" fn(*mut Handle, Handle, *mut c_void) -> c_int;
type Destructor = Option<unsafe extern "C" fn(*mut c_void)>;
type Handler = unsafe extern "C" fn(*const c_char, *mut c_void);

#[link(name = "mlxc")]
extern "C" {
    fn mlx_set_error_handler(handler: Handler, data: *mut c_void, free: Destructor);
    fn mlx_default_gpu_stream_new() -> Handle;
    fn mlx_stream_free(stream: Handle) -> c_int;
    fn mlx_array_new_data(data: *const f32, shape: *const c_int, rank: c_int, of: c_int) -> Handle;
    fn mlx_array_data_float32(array: Handle) -> *const f32;
    fn mlx_array_free(array: Handle) -> c_int;
    fn mlx_add(result: *mut Handle, a: Handle, b: Handle, stream: Handle) -> c_int;
    fn mlx_subtract(result: *mut Handle, a: Handle, b: Handle, stream: Handle) -> c_int;
    fn mlx_multiply(result: *mut Handle, a: Handle, b: Handle, stream: Handle) -> c_int;
    fn mlx_matmul(result: *mut Handle, a: Handle, b: Handle, stream: Handle) -> c_int;
    fn mlx_vector_array_new_data(items: *const Handle, count: usize) -> Handle;
    fn mlx_vector_array_set_value(vector: *mut Handle, item: Handle) -> c_int;
    fn mlx_vector_array_get(item: *mut Handle, vector: Handle, index: usize) -> c_int;
    fn mlx_vector_array_free(vector: Handle) -> c_int;
    fn mlx_closure_new_func_payload(f: Function, payload: *mut c_void, free: Destructor) -> Handle;
    fn mlx_closure_free(closure: Handle) -> c_int;
    fn mlx_value_and_grad(made: *mut Handle, f: Handle, of: *const c_int, count: usize) -> c_int;
    fn mlx_closure_value_and_grad_free(closure: Handle) -> c_int;
    fn mlx_closure_value_and_grad_apply(
        values: *mut Handle,
        gradients: *mut Handle,
        closure: Handle,
        inputs: Handle,
    ) -> c_int;
}

struct Array(Handle);

impl Drop for Array {
    fn drop(&mut self) {
        unsafe { mlx_array_free(self.0) };
    }
}

impl Array {
    fn new(values: &[f32]) -> Array {
        Array(unsafe { mlx_array_new_data(values.as_ptr(), &(values.len() as c_int), 1, FLOAT32) })
    }

    fn at(vector: Handle, index: usize) -> Array {
        let mut item = Array(EMPTY);
        assert_eq!(unsafe { mlx_vector_array_get(&mut item.0, vector, index) }, 0);
        item
    }

    fn with(&self, op: Binary, other: &Array) -> Option<Array> {
        let mut result = Array(EMPTY);
        unsafe {
            let stream = mlx_default_gpu_stream_new();
            let status = op(&mut result.0, self.0, other.0, stream);
            mlx_stream_free(stream);
            (status == 0).then_some(result)
        }
    }

    fn first(&self) -> f32 {
        unsafe { *mlx_array_data_float32(self.0) }
    }
}

#[derive(Default)]
struct Counts {
    calls: usize,
    frees: usize,
}

/// The squared error of a line on points of y = 3x - 2.
fn squared_error(slope: &Array, intercept: &Array) -> Option<Array> {
    let (x, y) = (Array::new(&[-1.0, 0.0, 1.0]), Array::new(&[-5.0, -2.0, 1.0]));
    let error = x.with(mlx_multiply, slope)?.with(mlx_add, intercept)?.with(mlx_subtract, &y)?;
    error.with(mlx_matmul, &error)
}

unsafe extern "C" fn loss(outputs: *mut Handle, inputs: Handle, counts: *mut c_void) -> c_int {
    (*counts.cast::<Counts>()).calls += 1;
    squared_error(&Array::at(inputs, 0), &Array::at(inputs, 1))
        .map_or(1, |value| mlx_vector_array_set_value(outputs, value.0))
}

unsafe extern "C" fn count_free(counts: *mut c_void) {
    (*counts.cast::<Counts>()).frees += 1;
}

unsafe extern "C" fn take_note(message: *const c_char, notes: *mut c_void) {
    (*notes.cast::<Vec<String>>()).push(CStr::from_ptr(message).to_string_lossy().into_owned());
}

unsafe fn descend(closure: Handle, line: &mut [Array; 2]) -> Option<()> {
    let inputs = mlx_vector_array_new_data([line[0].0, line[1].0].as_ptr(), 2);
    let (mut values, mut gradients) = (EMPTY, EMPTY);
    let status = mlx_closure_value_and_grad_apply(&mut values, &mut gradients, closure, inputs);
    mlx_vector_array_free(inputs);
    mlx_vector_array_free(values);
    (status == 0).then_some(())?;
    for (index, parameter) in line.iter_mut().enumerate() {
        let change = Array::at(gradients, index).with(mlx_multiply, &Array::new(&[0.2]))?;
        *parameter = parameter.with(mlx_subtract, &change)?;
    }
    mlx_vector_array_free(gradients);
    Some(())
}

fn main() {
    let notes = Box::into_raw(Box::<Vec<String>>::default());
    let counts = Box::into_raw(Box::<Counts>::default());
    unsafe {
        mlx_set_error_handler(take_note, notes.cast(), None);
        let function = mlx_closure_new_func_payload(loss, counts.cast(), Some(count_free));
        let mut closure = EMPTY;
        assert_eq!(mlx_value_and_grad(&mut closure, function, [0, 1].as_ptr(), 2), 0);
        mlx_closure_free(function);

        let mut line = [Array::new(&[0.0]), Array::new(&[0.0])];
        for _ in 0..12 {
            descend(closure, &mut line).expect("a step failed");
        }
        assert!((line[0].first() - 3.0).abs() < 1e-5 && (line[1].first() + 2.0).abs() < 1e-5);
        assert_eq!(((*counts).calls, (*counts).frees), (12, 0));

        line[0] = Array::new(&[1.0, 2.0]);
        assert!(descend(closure, &mut line).is_none());
        let heard = &*notes;
        assert_eq!(heard.len(), 2);
        assert!(heard[0].starts_with("[broadcast_shapes]") && heard[1].starts_with("[closure]"));

        mlx_closure_value_and_grad_free(closure);
        assert_eq!((*counts).frees, 1);
    }
}
