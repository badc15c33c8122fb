// What a user's kernel can use, the same under NVRTC and the host's compiler. Before this stand the
// definitions of Real, rank, SPECTRAD_INPUT and SPECTRAD_OUTPUT; the user's function follows it.
#ifdef __CUDACC_RTC__
#define SPECTRAD_CODE __device__ inline
#define SPECTRAD_MATH(name) ::name
#else
#define SPECTRAD_CODE inline
#define SPECTRAD_MATH(name) __builtin_##name
#endif

namespace spectrad_kernel {

// As in C: float stays float, and whole numbers become double.
template <class T> struct Floating { using Type = double; };
template <> struct Floating<float> { using Type = float; };
template <class A, class B = A> using Mixed = typename Floating<decltype(A() + B())>::Type;

// Is there only for numbers that are not complex.
template <class T> using Plain = decltype(static_cast<double>(T()));

#define SPECTRAD_UNARY(name)                                                     \
  SPECTRAD_CODE float name(float x) { return SPECTRAD_MATH(name##f)(x); }        \
  template <class T, class = Plain<T>> SPECTRAD_CODE double name(T x) {          \
    return SPECTRAD_MATH(name)(static_cast<double>(x));                          \
  }
SPECTRAD_UNARY(sin) SPECTRAD_UNARY(cos) SPECTRAD_UNARY(tan) SPECTRAD_UNARY(asin)
SPECTRAD_UNARY(acos) SPECTRAD_UNARY(atan) SPECTRAD_UNARY(sinh) SPECTRAD_UNARY(cosh)
SPECTRAD_UNARY(tanh) SPECTRAD_UNARY(exp) SPECTRAD_UNARY(exp2) SPECTRAD_UNARY(expm1)
SPECTRAD_UNARY(log) SPECTRAD_UNARY(log2) SPECTRAD_UNARY(log10) SPECTRAD_UNARY(log1p)
SPECTRAD_UNARY(sqrt) SPECTRAD_UNARY(cbrt) SPECTRAD_UNARY(erf) SPECTRAD_UNARY(erfc)
SPECTRAD_UNARY(floor) SPECTRAD_UNARY(ceil) SPECTRAD_UNARY(round) SPECTRAD_UNARY(trunc)
SPECTRAD_UNARY(fabs)

#define SPECTRAD_BINARY(name)                                                                  \
  SPECTRAD_CODE float name(float x, float y) { return SPECTRAD_MATH(name##f)(x, y); }          \
  SPECTRAD_CODE double name(double x, double y) { return SPECTRAD_MATH(name)(x, y); }          \
  template <class A, class B, class = Plain<A>, class = Plain<B>>                              \
  SPECTRAD_CODE Mixed<A, B> name(A x, B y) { return name(Mixed<A, B>(x), Mixed<A, B>(y)); }
SPECTRAD_BINARY(pow) SPECTRAD_BINARY(atan2) SPECTRAD_BINARY(hypot) SPECTRAD_BINARY(fmod)
SPECTRAD_BINARY(fmin) SPECTRAD_BINARY(fmax) SPECTRAD_BINARY(copysign)

template <class A, class B> SPECTRAD_CODE auto min(A x, B y) { return y < x ? +y : +x; }
template <class A, class B> SPECTRAD_CODE auto max(A x, B y) { return x < y ? +y : +x; }
template <class T, class A, class B> SPECTRAD_CODE auto clamp(T x, A low, B high) {
  return min(max(x, low), high);
}

template <class T>
struct alignas(2 * sizeof(T)) ComplexOf {
  T re, im;

  SPECTRAD_CODE constexpr ComplexOf(double re_ = 0, double im_ = 0) : re(T(re_)), im(T(im_)) {}
  template <class U> SPECTRAD_CODE constexpr ComplexOf(ComplexOf<U> z) : re(T(z.re)), im(T(z.im)) {}

  SPECTRAD_CODE T real() const { return re; }
  SPECTRAD_CODE T imag() const { return im; }
  SPECTRAD_CODE ComplexOf operator-() const { return {-re, -im}; }
  template <class U> SPECTRAD_CODE ComplexOf& operator+=(U z) { return *this = *this + z; }
  template <class U> SPECTRAD_CODE ComplexOf& operator-=(U z) { return *this = *this - z; }
  template <class U> SPECTRAD_CODE ComplexOf& operator*=(U z) { return *this = *this * z; }
  template <class U> SPECTRAD_CODE ComplexOf& operator/=(U z) { return *this = *this / z; }
};
using Complex = ComplexOf<Real>;

#define SPECTRAD_OPERATOR(sign, new_re, new_im)                                               \
  template <class A, class B>                                                                 \
  SPECTRAD_CODE ComplexOf<Mixed<A, B>> operator sign(ComplexOf<A> x, ComplexOf<B> y) {        \
    return {new_re, new_im};                                                                  \
  }                                                                                           \
  template <class A, class B, class = Plain<B>>                                               \
  SPECTRAD_CODE ComplexOf<Mixed<A, B>> operator sign(ComplexOf<A> x, B y) {                   \
    return x sign ComplexOf<Mixed<A, B>>(double(y));                                          \
  }                                                                                           \
  template <class A, class B, class = Plain<A>>                                               \
  SPECTRAD_CODE ComplexOf<Mixed<A, B>> operator sign(A x, ComplexOf<B> y) {                   \
    return ComplexOf<Mixed<A, B>>(double(x)) sign y;                                          \
  }
SPECTRAD_OPERATOR(+, x.re + y.re, x.im + y.im)
SPECTRAD_OPERATOR(-, x.re - y.re, x.im - y.im)
SPECTRAD_OPERATOR(*, x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re)
SPECTRAD_OPERATOR(/, (x.re * y.re + x.im * y.im) / (y.re * y.re + y.im * y.im),
                  (x.im * y.re - x.re * y.im) / (y.re * y.re + y.im * y.im))

template <class T> SPECTRAD_CODE T real(T x) { return x; }
template <class T> SPECTRAD_CODE T imag(T) { return 0; }
template <class T> SPECTRAD_CODE T conj(T x) { return x; }
template <class T> SPECTRAD_CODE T abs(T x) { return x < 0 ? -x : x; }
template <class T> SPECTRAD_CODE T real(ComplexOf<T> z) { return z.re; }
template <class T> SPECTRAD_CODE T imag(ComplexOf<T> z) { return z.im; }
template <class T> SPECTRAD_CODE ComplexOf<T> conj(ComplexOf<T> z) { return {z.re, -z.im}; }
template <class T> SPECTRAD_CODE T abs(ComplexOf<T> z) { return hypot(z.re, z.im); }
template <class T> SPECTRAD_CODE auto arg(T z) { return atan2(imag(z), real(z)); }
// As in the power stage, only 0 has a power of 0, so that an underflow can be told from silence.
template <class T> SPECTRAD_CODE auto norm(T z) {
  const auto power = real(z) * real(z) + imag(z) * imag(z);
  const auto tiniest = decltype(power)(sizeof(power) == 4 ? 0x1p-149 : 0x1p-1074);
  return power == 0 && (real(z) != 0 || imag(z) != 0) ? tiniest : power;
}
template <class A, class B> SPECTRAD_CODE ComplexOf<Mixed<A, B>> polar(A size, B angle) {
  return {size * cos(angle), size * sin(angle)};
}
template <class T> SPECTRAD_CODE ComplexOf<T> exp(ComplexOf<T> z) { return polar(exp(z.re), z.im); }
template <class T> SPECTRAD_CODE ComplexOf<T> log(ComplexOf<T> z) { return {log(abs(z)), arg(z)}; }
template <class T> SPECTRAD_CODE ComplexOf<T> sqrt(ComplexOf<T> z) {
  return polar(sqrt(abs(z)), arg(z) / 2);
}
template <class A, class B, class = Plain<B>> SPECTRAD_CODE auto pow(ComplexOf<A> z, B y) {
  return polar(pow(abs(z), y), arg(z) * y);
}

template <class T> SPECTRAD_CODE bool isnan(T x) { return real(x) != real(x) || imag(x) != imag(x); }

constexpr double pi = 3.14159265358979323846;

// Its name is in the compiler's complaint about a complex result.
struct RealUnlessOutputIsComplex {
  Real value;
  template <class T, class = Plain<T>>
  SPECTRAD_CODE RealUnlessOutputIsComplex(T x) : value(Real(x)) {}
};

// An axis may count from the last. One that the frame lacks is as in broadcasting.
struct PerAxis {
  const long long* values;
  long long otherwise;

  SPECTRAD_CODE long long operator[](long long axis) const {
    if (axis < 0) axis += rank;
    return axis >= 0 && axis < rank ? values[axis] : otherwise;
  }
};

using Output = SPECTRAD_OUTPUT;

SPECTRAD_CODE Output user_code(SPECTRAD_INPUT x, long long i, long long n, PerAxis position,
                               PerAxis shape, long long channel, long long frame,
                               long long sample, const double* spectrad_parameters);

SPECTRAD_CODE void run_element(const spectrad::KernelCall& call, long long frame, long long channel,
                               long long element) {
  long long position[3] = {};
  long long rest = element;
  for (int axis = rank - 1; axis > 0; --axis) {
    position[axis] = call.origin[axis] + rest % call.sizes[axis];
    rest /= call.sizes[axis];
  }
  position[0] = call.origin[0] + rest;
  long long flat = 0;
  for (int axis = 0; axis < rank; ++axis) flat = flat * call.shape[axis] + position[axis];

  const long long index = (frame * call.channels + channel) * call.elements + element;
  static_cast<Output*>(call.output)[index] =
      user_code(static_cast<const SPECTRAD_INPUT*>(call.input)[index], flat, call.frame_elements,
                {position, 0}, {call.shape, 1}, call.first_channel + channel,
                call.first_frame + frame, call.first_sample + frame * call.frame_samples,
                call.parameters);
}

#ifdef __CUDACC_RTC__
// A batch has fewer than 2^32 values.
extern "C" __global__ void spectrad_user_kernel(const spectrad::KernelCall call) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned row = thread / unsigned(call.elements);
  if (row >= call.frames * call.channels) return;
  run_element(call, row / unsigned(call.channels), row % unsigned(call.channels),
              thread % unsigned(call.elements));
}
#else
extern "C" void spectrad_user_kernel(const spectrad::KernelCall call) {
  for (long long frame = 0; frame < call.frames; ++frame) {
    for (long long channel = 0; channel < call.channels; ++channel) {
      for (long long element = 0; element < call.elements; ++element) {
        run_element(call, frame, channel, element);
      }
    }
  }
}
#endif
